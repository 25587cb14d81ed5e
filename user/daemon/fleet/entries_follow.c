/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Brings this host's fleet bans and allows in line with a manifest. */

#include <sys/param.h>

#include "base/clock.h"
#include "daemon/fleet/entries.h"

/* Converting between two clocks is not exact. */
enum { SAME_END_MS = 1000 };
/* A ban may have to wait for one such slice. */
enum { SCAN_ENTRIES = 2000 };

struct following {
	struct bg_worker *worker;
	const struct bg_manifest *manifest;
};

/* One owner's removals or additions of one kind, which are one transaction. */
struct group {
	struct bg_node *node;
	struct bg_entry_edit edit;
	struct bg_buffer lines;
	bg_array(int64_t) ends;
	struct bg_loop_call *call;
};

static int64_t steady_ahead_of_date(const struct bg_fleet *fleet)
{
	return bg_steady_ms(&fleet->core->clock) - bg_wall_ms();
}

int64_t bg_entry_end_to_fleet(const struct bg_fleet *fleet, int64_t until)
{
	return until == BG_ENTRY_FOREVER ? until : MAX(until - steady_ahead_of_date(fleet), 1);
}

/* Reads the catalog in short jobs of the writer's thread, while the worker waits. */
struct scan {
	struct bg_catalog_job job;
	struct bg_loop_call *call;
	struct bg_fleet *fleet;
	struct bg_journal_writer *writer;
	/* The last entry that was read, and how many the last job read. */
	enum bg_entry_kind kind;
	struct bg_buffer key, owner;
	int count;
};

static int write_enforced(const struct bg_entry *entry, void *context, struct bg_error *err)
{
	struct scan *scan = context;
	struct bg_entry shared = *entry;

	shared.until = bg_entry_end_to_fleet(scan->fleet, entry->until);
	if (bg_owner_is_fleet(entry->owner))
		bg_journal_add(scan->writer, &shared);
	if (++scan->count == SCAN_ENTRIES) {
		scan->kind = entry->kind;
		bg_buffer_puts(&scan->key, entry->key);
		bg_buffer_puts(&scan->owner, entry->owner);
	}
	return scan->writer->text.failed || scan->key.failed || scan->owner.failed
		       ? bg_fail_memory(err)
		       : 0;
}

static int scan_slice(struct bg_catalog_job *job, struct bg_catalog *catalog, struct bg_error *err)
{
	struct scan *scan = bg_container_of(job, struct scan, job);
	bg_autobuffer struct bg_buffer key = scan->key, owner = scan->owner;
	struct bg_entry last = {scan->kind, bg_buffer_string(&key), bg_buffer_string(&owner)};

	scan->key = scan->owner = (struct bg_buffer){0};
	scan->count = 0;
	return bg_catalog_entries_after(catalog, &last, SCAN_ENTRIES, write_enforced, scan, err);
}

static void end_slice(struct bg_catalog_job *job)
{
	struct scan *scan = bg_container_of(job, struct scan, job);

	if (!job->rc && scan->count == SCAN_ENTRIES)
		bg_writer_submit(&scan->fleet->core->writer, job);
	else
		bg_loop_call_finish(scan->call, job->rc, &job->err);
}

static int start_scan(struct bg_loop_call *call, bg_unused struct bg_error *err)
{
	struct scan *scan = call->context;

	scan->call = call;
	bg_writer_submit(&scan->fleet->core->writer, &scan->job);
	return BG_LATER;
}

int bg_entries_read_enforced(struct bg_node *node, struct bg_journal_writer *writer,
			     struct bg_error *err)
{
	struct scan scan = {.job = {.run = scan_slice, .done = end_slice},
			    .fleet = node->owner,
			    .writer = writer,
			    .kind = BG_ENTRY_BAN};
	int rc = bg_on_loop(bg_node_loop(node), start_scan, &scan, err);

	bg_buffer_free(&scan.key);
	bg_buffer_free(&scan.owner);
	return rc;
}

int bg_entries_load_pages(struct bg_node *node, const struct bg_manifest_entries *entries,
			  size_t first, struct bg_buffer *text, struct bg_error *err)
{
	int rc = 0;

	for (size_t i = first; !rc && i < entries->page_count; i++)
		rc = bg_blob_load(&entries->pages[i], node->broker, bg_entries_worker.name, text,
				  err);
	return rc;
}

/* A key that this release cannot read is reported, and holds nothing else up. */
static void end_group(int rc, const struct bg_error *err, json_t *result, void *context)
{
	const json_t *first = json_array_get(json_object_get(result, "errors"), 0);
	struct group *group = context;
	struct bg_error refusal;

	if (first) {
		bg_error_set(&refusal, "left out '%s': %s", bg_json_string(first, "key"),
			     bg_json_string(first, "error"));
		bg_node_note_error(group->node, &refusal);
	}
	bg_loop_call_finish(group->call, rc, err);
}

static int submit_group(struct bg_loop_call *call, bg_unused struct bg_error *err)
{
	struct group *group = call->context;

	group->call = call;
	group->edit.ends = group->ends.items;
	bg_entries_submit(group->node->owner->bans, &group->edit, group->lines.data,
			  group->lines.length, end_group, group);
	return BG_LATER;
}

static int flush(struct group *group, struct bg_error *err)
{
	int rc = group->lines.failed ? bg_fail_memory(err)
		 : group->ends.count
			 ? bg_on_loop(bg_node_loop(group->node), submit_group, group, err)
			 : 0;

	group->lines.length = group->ends.count = 0;
	return rc;
}

static int apply_pass(struct following *following, const bg_effects *effects,
		      enum bg_entry_kind kind, bool remove, struct bg_error *err)
{
	struct group group = {following->worker->node,
			      {kind, remove, .scope = BG_ENTRIES_FROM_FLEET}};
	int64_t ahead = steady_ahead_of_date(group.node->owner);
	int rc = 0;

	bg_array_each(effect, effects) {
		if (rc || effect->kind != kind || !(remove ? effect->clears : !!effect->until))
			continue;
		if (strcmp(group.edit.owner, effect->owner) != 0) {
			rc = flush(&group, err);
			bg_copy_string(group.edit.owner, effect->owner);
		}
		bg_buffer_puts(&group.lines, effect->key);
		bg_buffer_puts(&group.lines, "\n");
		group.lines.failed |= !bg_array_push(
			&group.ends,
			effect->until + (effect->until == BG_ENTRY_FOREVER ? 0 : ahead));
	}
	rc = rc ?: flush(&group, err);
	bg_buffer_free(&group.lines);
	free(group.ends.items);
	return rc;
}

/* Removals come before additions of their kind, and allows are in place before new bans. */
static int apply(struct following *following, const bg_effects *effects, struct bg_error *err)
{

	return apply_pass(following, effects, BG_ENTRY_BAN, true, err)
		       ?: apply_pass(following, effects, BG_ENTRY_ALLOW, true, err)
		       ?: apply_pass(following, effects, BG_ENTRY_ALLOW, false, err)
		       ?: apply_pass(following, effects, BG_ENTRY_BAN, false, err);
}

/* The edits since those applied. -ESTALE if they are folded away, or do not follow on. */
static int load_news(struct bg_worker *worker, const struct bg_manifest_entries *entries,
		     struct bg_buffer *text, struct bg_error *err)
{
	const struct bg_manifest_entries *applied = &worker->applied.entries;
	uint64_t position = bg_journal_end(applied), start = entries->folded;
	size_t first = 0;
	int rc;

	if (worker->is_in_doubt || position < start || position > bg_journal_end(entries))
		return -ESTALE;
	for (; first < entries->page_count && start + entries->pages[first].size <= position;
	     first++)
		start += entries->pages[first].size;
	rc = bg_entries_load_pages(worker->node, entries, first, text, err);
	bg_buffer_puts(text, entries->tail);
	if (rc || text->failed)
		return rc ?: bg_fail_memory(err);
	text->length -= position - start;
	memmove(text->data, text->data + (position - start), text->length);
	return strcmp(bg_journal_chain(applied->chain, bg_buffer_span(text)).hex,
		      entries->chain.hex)
		       ? -ESTALE
		       : 0;
}

static int apply_news(struct following *following, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer text = {0};
	bg_autoarray bg_effects effects = {0};

	return load_news(following->worker, &following->manifest->entries, &text, err)
		       ?: bg_journal_fold(&effects, &text, bg_wall_ms(), err)
		       ?: apply(following, &effects, err);
}

static int apply_all(struct following *following, struct bg_error *err)
{
	const struct bg_manifest_entries *entries = &following->manifest->entries;
	struct bg_node *node = following->worker->node;
	bg_scoped(bg_journal_writer_free) struct bg_journal_writer enforced = {0};
	bg_autoarray bg_effects from = {0}, to = {0}, effects = {0};
	bg_autobuffer struct bg_buffer text = {0};
	int rc = bg_blob_load(&entries->base, node->broker, bg_entries_worker.name, &text, err)
			 ?: bg_entries_load_pages(node, entries, 0, &text, err);
	int64_t now = bg_wall_ms();

	bg_buffer_puts(&text, entries->tail);
	return rc ?: bg_entries_read_enforced(node, &enforced, err) ?: bg_journal_fold(&from, &enforced.text, now, err)
		  ?: bg_journal_fold(&to, &text, now, err)
		  ?: bg_journal_difference(&effects, &from, &to, SAME_END_MS, err)
		  ?: apply(following, &effects, err);
}

static int record(struct bg_loop_call *call, bg_unused struct bg_error *err)
{
	const struct following *following = call->context;

	bg_record_set(&following->worker->node->owner->core->records, BG_FLEET_RECORDS,
		      following->worker->kind->name, bg_manifest_record(following->manifest));
	return 0;
}

/* After a crash before the record, the same edits apply again, to the same outcome. */
static int follow(struct bg_worker *worker, const struct bg_manifest *manifest,
		  struct bg_error *err)
{
	struct following following = {worker, manifest};
	int rc;

	if (!worker->is_in_doubt &&
	    !strcmp(manifest->entries.chain.hex, worker->applied.entries.chain.hex))
		return 0;
	rc = apply_news(&following, err);
	if (rc == -ESTALE)
		rc = apply_all(&following, err);
	if (!rc)
		rc = bg_on_loop(bg_node_loop(worker->node), record, &following, err);
	if (!rc)
		worker->is_in_doubt = false;
	return rc;
}

const struct bg_worker_kind bg_entries_worker = {BG_ENTRIES_WORKER, follow,
						 bg_entries_collect_garbage};
