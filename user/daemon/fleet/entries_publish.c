/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Bans and allows with --fleet: checked here, added to the journal, and followed as any manifest.
 */

#include "daemon/fleet/entries.h"

enum { NOTES_MAX = 20 };

struct entry_job {
	struct bg_job job;
	struct bg_fleet *fleet;
	struct bg_entry_edit edit;
	bool all;
	struct bg_buffer lines;
	bg_entries_done *done;
	void *context;

	json_t *result;
	struct bg_journal_writer edits;
	/* For edits that do not fit the tail. */
	struct bg_blob page;
	/* While a key's holds are being visited. */
	size_t matched;
	char other_owner[BG_LABEL_MAX + 17];
};

static bool is_removed(const struct entry_job *job, const struct bg_entry *entry)
{
	return entry->kind == job->edit.kind && bg_owner_is_fleet(entry->owner) &&
	       (!strcmp(entry->owner, job->edit.owner) ||
		(job->edit.force && !strcmp(job->edit.owner, BG_FLEET_OWNER)));
}

static int note_key(const struct bg_entry *entry, void *context, bg_unused struct bg_error *err)
{
	struct entry_job *job = context;

	if (is_removed(job, entry))
		bg_buffer_printf(&job->lines, "%s\n", entry->key);
	return 0;
}

static int note_holder(const struct bg_entry *entry, void *context, bg_unused struct bg_error *err)
{
	struct entry_job *job = context;

	if (!job->edit.remove) {
		job->matched +=
			!strcmp(entry->owner, job->edit.owner) && entry->until >= job->edit.until;
	} else if (is_removed(job, entry)) {
		bg_journal_add(&job->edits,
			       &(struct bg_entry){entry->kind, entry->key, entry->owner});
		job->matched++;
	} else if (entry->until > bg_steady_ms(&job->fleet->core->clock)) {
		bg_copy_string(job->other_owner, entry->owner[0] ? entry->owner : "-");
	}
	return 0;
}

static void note_removal(struct entry_job *job, const char *key)
{
	const char *held = job->edit.kind == BG_ENTRY_BAN ? "banned" : "allowed";
	json_t *notes = json_object_get(job->result, "notes");

	if (json_array_size(notes) >= NOTES_MAX)
		return;
	if (bg_owner_is_fleet(job->other_owner))
		json_array_append_new(notes, json_sprintf("%s is still %s by owner '%s'", key, held,
							  job->other_owner));
	else if (job->other_owner[0])
		json_array_append_new(notes,
				      json_sprintf("%s is still %s on this host", key, held));
	else if (!job->matched)
		json_array_append_new(notes, json_sprintf("%s was not %s by the fleet", key, held));
}

/* The catalog mirrors the fleet's holds, so it tells which keys would change nothing. */
static int plan(struct bg_loop_call *call, struct bg_error *err)
{
	struct entry_job *job = call->context;
	const struct bg_entry_edit *edit = &job->edit;
	struct bg_catalog *catalog = bg_bans_catalog(job->fleet->bans);
	struct bg_entry entry = {edit->kind, NULL, edit->owner,
				 bg_entry_end_to_fleet(job->fleet, edit->until)};
	bg_autobuffer struct bg_buffer keys = {0};
	const char *previous = "";
	json_int_t applied = 0;
	int rc = (job->all ? bg_catalog_entries_after(catalog, NULL, -1, note_key, job, err) : 0)
			 ?: bg_entries_vet(job->fleet->bans, edit, bg_buffer_span(&job->lines),
					   &keys, &job->result, err);

	for (size_t at = 0; !rc && at < keys.length; at += strlen(entry.key) + 1) {
		entry.key = keys.data + at;
		if (!strcmp(entry.key, previous))
			continue;
		previous = entry.key;
		job->matched = 0;
		job->other_owner[0] = '\0';
		rc = bg_catalog_entries_on(catalog, &entry, note_holder, job, err);
		applied += !edit->remove || job->matched;
		if (edit->remove)
			note_removal(job, entry.key);
		else if (!job->matched)
			bg_journal_add(&job->edits, &entry);
	}
	json_object_set_new(job->result, "applied", json_integer(applied));
	return rc ?: job->lines.failed || job->edits.text.failed ? bg_fail_memory(err) : 0;
}

static int store_page(struct bg_worker *worker, struct bg_blob *page, uint64_t serial,
		      struct bg_span text, struct bg_error *err)
{
	return bg_blob_store(page, worker->node->broker, bg_entries_worker.name, serial, text, NULL,
			     err);
}

/* A small edit travels in the manifest itself. A full tail becomes a page, and so does a large
 * edit. */
static int append(struct bg_worker *worker, struct bg_manifest *manifest, void *context,
		  struct bg_error *err)
{
	struct bg_manifest_entries *entries = &manifest->entries;
	struct entry_job *job = context;
	struct bg_span edits = bg_buffer_span(&job->edits.text);
	size_t length = bg_span_length(edits);
	int rc = 0;

	if (strlen(entries->tail) + length > BG_TAIL_MAX) {
		if (entries->page_count + 2 > BG_PAGES_MAX) {
			worker->before = worker->after = *manifest;
			worker->before.entries.serial--;
			return bg_fail(err, -ENOSPC,
				       "the journal of bans must be compacted: try again");
		}
		entries->serial++;
		if (entries->tail[0])
			rc = store_page(worker, &entries->pages[entries->page_count++],
					entries->serial, bg_span_of(entries->tail), err);
		entries->tail[0] = '\0';
	}
	if (length <= BG_TAIL_MAX) {
		memcpy(entries->tail + strlen(entries->tail), edits.at, length + 1);
	} else {
		if (!rc && job->page.serial != entries->serial)
			rc = store_page(worker, &job->page, entries->serial, edits, err);
		entries->pages[entries->page_count++] = job->page;
	}
	entries->chain = bg_journal_chain(entries->chain, edits);
	return rc;
}

static int run(struct bg_worker *worker, struct bg_job *queued, struct bg_error *err)
{
	struct entry_job *job = (struct entry_job *)queued;
	struct bg_publishing publishing = {append, job};
	int rc = bg_store_catch_up(worker, queued, err)
			 ?: bg_on_loop(bg_node_loop(worker->node), plan, job, err);

	if (!rc && job->edits.text.length)
		rc = bg_store_publish(worker, &publishing, err);
	if (rc)
		return rc;
	json_object_set_new(job->result, "fleet", bg_publishing_json(worker, &publishing));
	rc = publishing.is_published ? bg_worker_follow(worker, &publishing.manifest, err) : 0;
	return rc ? bg_fail_in(err, rc, "it is published, but not yet enforced here") : 0;
}

static void finish(struct bg_job *queued)
{
	struct entry_job *job = (struct entry_job *)queued;

	job->done(queued->rc, &queued->err, job->result, job->context);
	json_decref(job->result);
	bg_buffer_free(&job->lines);
	bg_buffer_free(&job->edits.text);
	free(job);
}

void bg_fleet_publish_entries(const struct bg_publisher *publisher,
			      const struct bg_entry_edit *edit, bool all, struct bg_span lines,
			      bg_entries_done *done, void *context)
{
	struct bg_node *node = NULL;
	struct bg_error err;
	int rc = bg_fleet_find_publisher(publisher->part, &node, &err);
	struct entry_job *job = rc ? NULL : malloc(sizeof(*job));

	if (!job) {
		done(rc ?: bg_fail_memory(&err), &err, NULL, context);
		return;
	}
	*job = (struct entry_job){{run, finish}, publisher->part, *edit,
				  all,           .done = done,    .context = context};
	job->edit.scope = BG_ENTRIES_FOR_FLEET;
	snprintf(job->edit.owner, sizeof(job->edit.owner), BG_FLEET_OWNER "%s%.63s",
		 edit->owner[0] ? ":" : "", edit->owner);
	if (!all)
		bg_buffer_append(&job->lines, lines.at, bg_span_length(lines));
	bg_worker_submit(&node->workers[BG_WORKER_ENTRIES], &job->job);
}
