/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* One edit of many keys: check each, commit them together, then tell the kernel. */

#include "daemon/bans/bans.h"
#include "daemon/enforce/lookup.h"
#include "rule/lines.h"

enum { MESSAGES_MAX = 20, NEEDS_NAMES = 1 };

struct item {
	struct bg_overlay_key key;
	/* Its canonical text, within the batch's `texts`. */
	size_t text, line;
	/* After a removal: the latest end among the holds that are left, or 0. */
	int64_t left_until;
};

struct batch {
	struct bg_bans *bans;
	struct bg_entry_edit edit;
	struct bg_lookup lookup;
	bg_array(struct item) items;
	struct bg_buffer texts;
	bool has_names;
	json_t *errors, *notes;
	size_t applied, failed;
};

struct deferred {
	struct bg_bans *bans;
	struct bg_entry_edit edit;
	struct bg_buffer lines;
	bg_entries_done *done;
	void *context;
};

static void free_batch(struct batch *batch)
{
	free(batch->items.items);
	bg_buffer_free(&batch->texts);
	json_decref(batch->errors);
	json_decref(batch->notes);
}

static void refuse(struct batch *batch, size_t line, struct bg_span key, const struct bg_error *err)
{
	if (batch->failed++ < MESSAGES_MAX)
		json_array_append_new(batch->errors,
				      json_pack("{sIssso}", "line", (json_int_t)line, "key",
						bg_quote(key.at, bg_span_length(key)).text, "error",
						bg_json_text(err->message)));
}

#define add_note(batch, ...)                                                              \
	do {                                                                              \
		if (json_array_size((batch)->notes) < MESSAGES_MAX)                       \
			json_array_append_new((batch)->notes, json_sprintf(__VA_ARGS__)); \
	} while (0)

/* The list and rule behind a ruling, in words. */
static struct bg_error explain(struct batch *batch, const struct bg_rule *key, bg_verdict ruling)
{
	char text[BG_RULE_TEXT_MAX] = "?";
	uint32_t id = bg_verdict_list(ruling);
	struct bg_error words;
	struct bg_rule rule;
	bool found = bg_lookup_rule(&batch->lookup, key, ruling, &rule);

	if (found)
		bg_rule_format(&rule, text);
	if (id == BG_LIST_PROTECTION)
		bg_error_set(&words, "the protection of %s (%s)", text,
			     (found ? bg_exemptions_reason(batch->lookup.active->exemptions,
							   rule.kind, rule.range)
				    : NULL)
				     ?: "needed here");
	else if (id < BG_LIST_FIRST)
		bg_error_set(&words, "the %s of %s", id == BG_LIST_BANS ? "ban" : "allow", text);
	else
		bg_error_set(&words, "rule %s of list '%s'", text,
			     bg_list_name(&batch->lookup.active->ruleset.version, id));
	return words;
}

/* Banning the publisher's own address or gateway everywhere is a mistake, unless it is forced. */
static bool may_be_overridden(const struct bg_entry_edit *edit, bg_verdict ruling)
{
	return edit->scope == BG_ENTRIES_FOR_FLEET &&
	       (edit->force || bg_verdict_list(ruling) != BG_LIST_PROTECTION);
}

static int check_ban(struct batch *batch, const struct bg_rule *rule, struct bg_error *err)
{
	bg_verdict ruling = bg_lookup_ban(&batch->lookup, rule);
	struct bg_exclusion loss;

	if (bg_verdict_action(ruling) == BG_ALLOW && !may_be_overridden(&batch->edit, ruling))
		return bg_fail(err, -EPERM, "a ban would be overridden by %s",
			       explain(batch, rule, ruling).message);
	if (bg_verdict_action(ruling) == BG_ALLOW)
		add_note(batch, "on this host, a ban is overridden by %s",
			 explain(batch, rule, ruling).message);
	if (!batch->edit.force &&
	    bg_rule_is_excluded(rule, rule->range, (struct bg_subnets){0}, &loss) &&
	    loss.reason != BG_EXCLUDED_PRIVATE_BLOCK)
		return bg_fail(err, -EPERM, "it is %s; --force bans it anyway",
			       bg_exclusion_reason_text(loss.reason));
	return 0;
}

static int check_key(struct batch *batch, struct bg_span text, struct bg_rule *rule,
		     struct bg_error *err)
{
	const struct bg_entry_edit *edit = &batch->edit;
	bool bans = edit->kind == BG_ENTRY_BAN && !edit->remove;
	int rc = bg_rule_parse(rule, text.at, bg_span_length(text), err);

	if (!rc && bg_rule_is_address(rule) && bg_range_prefix_length(rule->kind, rule->range) < 0)
		rc = bg_fail(err, -EINVAL,
			     "a range that is no prefix belongs in a list: see 'bloomgate push'");
	if (!rc && bans && edit->scope != BG_ENTRIES_FROM_FLEET)
		rc = check_ban(batch, rule, err);
	if (!rc && (bans || (edit->kind == BG_ENTRY_ALLOW && edit->remove)))
		rc = bg_lockout_check_key(&edit->lockout, batch->bans->active, rule, bans, err);
	return rc;
}

static int compare_items(const void *a, const void *b, void *texts)
{
	return strcmp((char *)texts + ((const struct item *)a)->text,
		      (char *)texts + ((const struct item *)b)->text);
}

static int read_keys(struct batch *batch, struct bg_span lines, struct bg_error *err)
{
	struct bg_span text;
	struct bg_rule rule;

	bg_lookup_init(&batch->lookup, batch->bans->active);
	bg_lockout_prepare(&batch->edit.lockout, batch->bans->active);
	for (size_t line = 0; bg_next_key_line(&lines, &text, &line);) {
		char *canonical = bg_buffer_reserve(&batch->texts, BG_RULE_TEXT_MAX);

		if (check_key(batch, text, &rule, err)) {
			refuse(batch, line, text, err);
			continue;
		}
		if (!canonical ||
		    !bg_array_push(
			    &batch->items,
			    (struct item){bg_rule_overlay_key(batch->lookup.active->secret, &rule),
					  batch->texts.length, line}))
			return bg_fail_memory(err);
		batch->texts.length += bg_rule_format(&rule, canonical) + 1;
		batch->has_names |= !bg_rule_is_address(&rule);
	}
	/* The catalog takes keys several times faster in its own order. */
	if (batch->items.count)
		qsort_r(batch->items.items, batch->items.count, sizeof(struct item), compare_items,
			batch->texts.data);
	return 0;
}

struct holders {
	struct item *item;
	int64_t now;
	char owner[BG_LABEL_MAX + 17];
};

static int note_holder(const struct bg_entry *entry, void *context, bg_unused struct bg_error *err)
{
	struct holders *holders = context;

	if (entry->until > holders->item->left_until && entry->until > holders->now) {
		holders->item->left_until = entry->until;
		bg_copy_string(holders->owner, entry->owner);
	}
	return 0;
}

static int remove_entry(struct batch *batch, struct item *item, struct bg_entry entry,
			struct bg_error *err)
{
	const char *held = entry.kind == BG_ENTRY_BAN ? "banned" : "allowed";
	struct holders holders = {item, bg_steady_ms(&batch->bans->core->clock)};
	int removed, rc;

	if (batch->edit.force && !entry.owner[0])
		entry.owner = NULL;
	removed = bg_catalog_remove_entry(bg_bans_catalog(batch->bans), &entry, err);
	rc = removed < 0 ? removed
			 : bg_catalog_entries_on(bg_bans_catalog(batch->bans), &entry, note_holder,
						 &holders, err);
	if (rc)
		return rc;
	batch->applied += removed > 0;
	if (item->left_until && !removed && !batch->edit.owner[0] &&
	    bg_owner_is_fleet(holders.owner)) {
		bg_error_set(err, "it is %s by the fleet: use --fleet%s", held,
			     entry.kind == BG_ENTRY_BAN ? ", or 'bloomgate allow' it on this host"
							: "");
		refuse(batch, item->line, bg_span_of(entry.key), err);
	} else if (item->left_until && !removed && !batch->edit.owner[0]) {
		bg_error_set(
			err,
			"it is %s by owner '%s': name that --owner, or end every hold with --force",
			held, holders.owner);
		refuse(batch, item->line, bg_span_of(entry.key), err);
	} else if (item->left_until && holders.owner[0]) {
		add_note(batch, "%s is still %s by owner '%s'", entry.key, held, holders.owner);
	} else if (item->left_until) {
		add_note(batch, "%s is still %s, with no owner", entry.key, held);
	} else if (!removed) {
		add_note(batch, "%s was not %s", entry.key, held);
	}
	return 0;
}

static int64_t until_of(const struct bg_entry_edit *edit, const struct item *item)
{
	return edit->ends ? edit->ends[item->line - 1] : edit->until;
}

static int write_catalog(struct batch *batch, struct bg_error *err)
{
	const struct bg_entry_edit *edit = &batch->edit;

	bg_array_each(item, &batch->items) {
		struct bg_entry entry = {edit->kind, batch->texts.data + item->text, edit->owner,
					 until_of(edit, item)};
		int rc = edit->remove
				 ? remove_entry(batch, item, entry, err)
				 : bg_catalog_add_entry(bg_bans_catalog(batch->bans), &entry, err);

		if (rc)
			return rc;
		batch->applied += !edit->remove;
	}
	return 0;
}

static int write_overlay(struct batch *batch, struct bg_error *err)
{
	const struct bg_entry_edit *edit = &batch->edit;
	struct bg_overlay *overlay = bg_entry_overlay(batch->bans, edit->kind);
	int rc = 0;

	for (struct item *item = batch->items.items;
	     !rc && item < batch->items.items + batch->items.count; item++) {
		if (batch->items.items + batch->items.count - item > BG_OVERLAY_LOOKAHEAD)
			bg_overlay_prefetch(overlay, &item[BG_OVERLAY_LOOKAHEAD].key);
		if (!edit->remove)
			rc = bg_entry_enforce(batch->bans, edit->kind, &item->key,
					      until_of(edit, item), err);
		else if (item->left_until)
			rc = bg_overlay_set(overlay, &item->key, bg_entry_flag(edit->kind),
					    bg_entry_until(batch->bans, item->left_until), err);
		else
			bg_overlay_unset(overlay, &item->key, bg_entry_flag(edit->kind));
	}
	return rc;
}

static void note_still_blocked(struct batch *batch)
{
	bg_lookup_init(&batch->lookup, batch->bans->active);
	bg_array_each(item, &batch->items) {
		const char *text = batch->texts.data + item->text;
		struct bg_error ignored;
		struct bg_rule rule;
		bg_verdict ruling;

		if (item->left_until || bg_rule_parse(&rule, text, strlen(text), &ignored))
			continue;
		ruling = bg_lookup_key(&batch->lookup, &rule);
		if (bg_verdict_action(ruling) == BG_DROP)
			add_note(batch, "%s is still blocked by %s", text,
				 explain(batch, &rule, ruling).message);
	}
}

/* The fleet's bans of names are kept even if they cannot be enforced, and hold up no others. */
static bool insists_on_names(const struct bg_entry_edit *edit)
{
	return edit->scope != BG_ENTRIES_FROM_FLEET;
}

/* A change that is being built may turn the parsers off, unless it knows of a name ban. */
static bool names_are_settled(const struct bg_bans *bans, const struct bg_entry_edit *edit)
{
	return !bg_changes_may_drop_names(bans->changes) &&
	       (bg_datapath_features(bans->active->ruleset.datapath).names ||
		(!insists_on_names(edit) && bans->active->ruleset.names_failure.message[0]));
}

static int apply(struct batch *batch, struct bg_span lines, struct bg_error *err)
{
	const struct bg_entry_edit *edit = &batch->edit;
	struct bg_catalog *catalog = bg_bans_catalog(batch->bans);
	int rc = read_keys(batch, lines, err);

	if (rc || !batch->items.count)
		return rc;
	if (batch->has_names && edit->kind == BG_ENTRY_BAN && !edit->remove &&
	    !names_are_settled(batch->bans, edit))
		return NEEDS_NAMES;
	rc = (edit->remove ? 0 : bg_overlay_reserve(bg_entry_overlay(batch->bans, edit->kind), batch->items.count, err))
		     ?: bg_catalog_end(catalog, bg_catalog_begin(catalog, err) ?: write_catalog(batch, err), err)
		     ?: write_overlay(batch, err);
	if (!rc && edit->remove && edit->kind == BG_ENTRY_BAN && edit->scope == BG_ENTRIES_LOCAL)
		note_still_blocked(batch);
	return rc;
}

static json_t *describe(const struct batch *batch, size_t applied)
{
	return json_pack("{sIsIsOsO}", "applied", (json_int_t)applied, "failed",
			 (json_int_t)batch->failed, "errors", batch->errors, "notes", batch->notes);
}

int bg_entries_vet(struct bg_bans *bans, const struct bg_entry_edit *edit, struct bg_span lines,
		   struct bg_buffer *keys, json_t **result, struct bg_error *err)
{
	bg_scoped(free_batch) struct batch batch = {bans, *edit, .errors = json_array(),
						    .notes = json_array()};
	int rc = read_keys(&batch, lines, err);

	bg_array_each(item, &batch.items)
		bg_buffer_append(keys, batch.texts.data + item->text,
				 strlen(batch.texts.data + item->text) + 1);
	*result = describe(&batch, 0);
	return rc ?: keys->failed ? bg_fail_memory(err) : 0;
}

/* False, having done nothing, if the name parsers are needed first. */
static bool try_edit(struct bg_bans *bans, const struct bg_entry_edit *edit, struct bg_span lines,
		     bg_entries_done *done, void *context)
{
	bg_scoped(free_batch) struct batch batch = {bans, *edit, .errors = json_array(),
						    .notes = json_array()};
	bg_autojson json_t *result = NULL;
	struct bg_error err;
	int rc = apply(&batch, lines, &err);

	if (rc == NEEDS_NAMES)
		return false;
	result = describe(&batch, rc ? 0 : batch.applied);
	done(rc, &err, result, context);
	return true;
}

static void resume_edit(struct bg_change *change)
{
	struct deferred *deferred = change->context;
	struct bg_span lines = {deferred->lines.data,
				deferred->lines.data + deferred->lines.length};

	deferred->bans->deferred_count--;
	if (!try_edit(deferred->bans, &deferred->edit, lines, deferred->done, deferred->context))
		deferred->done(change->rc, &change->err, NULL, deferred->context);
	bg_buffer_free(&deferred->lines);
	free(deferred);
}

void bg_entries_submit(struct bg_bans *bans, const struct bg_entry_edit *edit, const char *lines,
		       size_t length, bg_entries_done *done, void *context)
{
	bg_scoped(bg_change_release) struct bg_change *change = NULL;
	bg_autofree struct deferred *deferred = NULL;
	bg_autobuffer struct bg_buffer copy = {0};
	struct bg_error err;

	if (!bans->deferred_count &&
	    try_edit(bans, edit, (struct bg_span){lines, lines + length}, done, context))
		return;
	change = bg_change_new("loading the name parsers");
	deferred = malloc(sizeof(*deferred));
	bg_buffer_append(&copy, lines, length);
	if (!change || !deferred || copy.failed) {
		done(bg_fail_memory(&err), &err, NULL, context);
		return;
	}
	*deferred = (struct deferred){bans, *edit, copy, done, context};
	copy = (struct bg_buffer){0};
	change->needs_names = true;
	change->insists_on_names = insists_on_names(edit);
	change->done = resume_edit;
	change->context = bg_move(&deferred);
	bans->deferred_count++;
	bg_changes_submit(bans->changes, bg_move(&change));
}

struct owned_keys {
	const struct bg_entry_edit *edit;
	struct bg_buffer lines;
};

static int note_owned(const struct bg_entry *entry, void *context, struct bg_error *err)
{
	struct owned_keys *owned = context;
	const struct bg_entry_edit *edit = owned->edit;

	if (entry->kind == edit->kind &&
	    (!strcmp(entry->owner, edit->owner) ||
	     (edit->force && !edit->owner[0] && !bg_owner_is_fleet(entry->owner))))
		bg_buffer_printf(&owned->lines, "%s\n", entry->key);
	return owned->lines.failed ? bg_fail_memory(err) : 0;
}

void bg_entries_remove_all(struct bg_bans *bans, const struct bg_entry_edit *edit,
			   bg_entries_done *done, void *context)
{
	struct owned_keys owned = {edit};
	struct bg_error err;
	int rc =
		bg_catalog_entries_after(bg_bans_catalog(bans), NULL, -1, note_owned, &owned, &err);

	if (rc)
		done(rc, &err, NULL, context);
	else
		bg_entries_submit(bans, edit, bg_buffer_string(&owned.lines), owned.lines.length,
				  done, context);
	bg_buffer_free(&owned.lines);
}
