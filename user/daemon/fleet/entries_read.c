/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Reads the fleet's bans and allows, from this host's catalog and from the store. */

#include <sys/param.h>

#include "base/clock.h"
#include "daemon/fleet/entries.h"

/* A ban may have to wait for one such slice. */
enum { SCAN_ENTRIES = 2000 };

int64_t bg_date_offset(const struct bg_fleet *fleet)
{
	return bg_steady_ms(&fleet->core->clock) - bg_wall_ms();
}

bool bg_date_was_set(const struct bg_node *node)
{
	return llabs(bg_date_offset(node->owner) - node->date_offset) > BG_SAME_TIME_MS;
}

/* A host whose date is ahead, or was until now, has ended bans that the others still enforce. */
int bg_entries_check_date(struct bg_node *node, struct bg_error *err)
{
	int64_t ahead = 0;
	int rc = bg_link_check_date(node, &ahead, err);

	if (rc && (rc != -ETIME || ahead > 0))
		return rc;
	if (bg_date_was_set(node))
		return bg_fail(err, -EAGAIN, "this host is still correcting the ends of its bans");
	return 0;
}

int64_t bg_entry_end_to_fleet(const struct bg_fleet *fleet, int64_t until)
{
	return until == BG_ENTRY_FOREVER ? until : MAX(until - bg_date_offset(fleet), 1);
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
		rc = bg_blob_load(&entries->pages[i], node->broker, BG_ENTRIES_WORKER, text, err);
	return rc;
}

int bg_entries_load_all(struct bg_node *node, const struct bg_manifest_entries *entries,
			struct bg_buffer *text, struct bg_error *err)
{
	int rc = bg_blob_load(&entries->base, node->broker, BG_ENTRIES_WORKER, text, err)
			 ?: bg_entries_load_pages(node, entries, 0, text, err);

	bg_buffer_puts(text, entries->tail);
	return rc;
}

int bg_entries_load_since(struct bg_node *node, const struct bg_manifest_entries *entries,
			  uint64_t position, struct bg_buffer *text, struct bg_error *err)
{
	uint64_t start = entries->folded;
	size_t first = 0;
	int rc;

	if (position < start || position > bg_journal_end(entries))
		return -ESTALE;
	for (; first < entries->page_count && start + entries->pages[first].size <= position;
	     first++)
		start += entries->pages[first].size;
	rc = bg_entries_load_pages(node, entries, first, text, err);
	bg_buffer_puts(text, entries->tail);
	if (rc || text->failed)
		return rc ?: bg_fail_memory(err);
	text->length -= position - start;
	memmove(text->data, text->data + (position - start), text->length);
	return 0;
}
