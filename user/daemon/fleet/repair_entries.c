/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The bans and allows of a repair: this node's own, followed by the edits of a rival branch. */

#include <sys/param.h>

#include "base/clock.h"
#include "daemon/fleet/entries.h"
#include "daemon/fleet/repair.h"

/*
 * The rival's edits since the fork, which include its removals. -ESTALE if they are not known. A
 * repair leaves a gap of one byte before its base, and a merge leaves a wider one.
 */
static int load_rival_edits(const struct bg_repair *repair, struct bg_buffer *text,
			    struct bg_error *err)
{
	const struct bg_manifest_entries *entries = &repair->rival->entries;
	uint64_t position = repair->fork.journal_end;
	int rc;

	if (!repair->fork.revision)
		return -ESTALE;
	rc = bg_entries_load_since(repair->node, entries,
				   position + (position + 1 == entries->folded), text, err);
	return !rc && text->length && text->data[0] != '#' ? -ESTALE : rc;
}

/* Folding cuts up the text, so it works on `copy`. */
static int fold_copy(bg_effects *effects, struct bg_buffer *copy, struct bg_span text,
		     struct bg_error *err)
{
	bg_buffer_append(copy, text.at, bg_span_length(text));
	return bg_journal_fold(effects, copy, bg_wall_ms(), err);
}

/* Mentions the entries that the merge gives to one branch's journal, and those that it takes. */
static int mention_changes(struct bg_mentions *gains, struct bg_mentions *losses,
			   struct bg_span branch, const bg_effects *merged, struct bg_error *err)
{
	bg_autoarray bg_effects before = {0}, changes = {0};
	bg_autobuffer struct bg_buffer copy = {0};
	int rc = fold_copy(&before, &copy, branch, err)
			 ?: bg_journal_difference(&changes, &before, merged, BG_SAME_TIME_MS, err);

	bg_array_each(change, &changes)
		bg_mention(change->clears ? losses : gains,
			   change->kind == BG_ENTRY_BAN ? "ban" : "allow", change->key);
	return rc;
}

/* The rival's journal starts at that offset of `text`. */
static int compare_branches(struct bg_merge_findings *findings, struct bg_span text,
			    size_t rival_start, struct bg_error *err)
{
	struct bg_span own = {text.at, text.at + rival_start}, rival = {own.end, text.end};
	bg_autobuffer struct bg_buffer copy = {0};
	bg_autoarray bg_effects merged = {0};

	return fold_copy(&merged, &copy, text, err)
		       ?: mention_changes(&findings->only_own, &findings->lifted, rival, &merged, err)
		       ?: mention_changes(&findings->only_rival, &findings->lifted, own, &merged, err);
}

/* Without the rival's edits, all that either branch has stays. */
static int add_rival_journal(struct bg_repair *repair, struct bg_buffer *text, struct bg_error *err)
{
	struct bg_merge_findings *findings = &repair->findings;
	size_t start = text->length;
	int rc = bg_entries_load_all(repair->node, &repair->rival->entries, text, err);

	findings->doubt = findings->doubt ?: "the store's journal of bans has been folded";
	if (rc || text->failed)
		return rc ?: bg_fail_memory(err);
	return compare_branches(findings, bg_buffer_span(text), start, err);
}

int bg_repair_gather_entries(struct bg_repair *repair, struct bg_buffer *text, struct bg_error *err)
{
	struct bg_journal_writer enforced = {0};
	bg_autobuffer struct bg_buffer edits = {0};
	int rc = bg_entries_read_enforced(repair->node, &enforced, err);

	*text = enforced.text;
	if (rc || !repair->rival)
		return rc;
	rc = load_rival_edits(repair, &edits, err);
	if (rc == -ESTALE)
		return add_rival_journal(repair, text, err);
	bg_buffer_append(text, bg_buffer_string(&edits), edits.length);
	return rc;
}

/* The new chain makes every node compare in full. */
int bg_repair_store_entries(const struct bg_repair *repair, struct bg_manifest_entries *entries,
			    struct bg_buffer *text, struct bg_error *err)
{
	uint64_t end = bg_journal_end(entries);
	char salt[17];

	if (repair->rival)
		end = MAX(end, bg_journal_end(&repair->rival->entries)) + 1;
	bg_random_name(salt);
	*entries = (struct bg_manifest_entries){.serial = entries->serial,
						.folded = end + 1,
						.chain = bg_digest_of(NULL, bg_span_of(salt))};
	return bg_entries_store_base(repair->node, entries, text, err);
}
