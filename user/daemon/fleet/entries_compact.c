/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * Keeps the journal short. Pages merge so that each is larger than all later ones, and once
 * they reach half the size of the base, all are folded into it. So the manifest names a logarithmic
 * number of pages, and a host that starts afresh reads little more than the base.
 */

#include <sys/param.h>

#include "base/clock.h"
#include "daemon/fleet/entries.h"

/* Folding costs a host that is behind a full comparison, so a small journal is left alone. */
enum { SMALL_JOURNAL = 32 << 10 };

static uint64_t size_of_pages(const struct bg_manifest_entries *entries)
{
	return bg_journal_end(entries) - entries->folded - strlen(entries->tail);
}

/* An entry is dropped only if it has ended by the server's clock too, as this host's may be wrong.
 */
int bg_entries_store_base(struct bg_node *node, struct bg_manifest_entries *entries,
			  struct bg_buffer *text, struct bg_error *err)
{
	bg_scoped(bg_journal_writer_free) struct bg_journal_writer state = {0};
	bg_autoarray bg_effects effects = {0};
	int64_t now = MIN(bg_wall_ms(), bg_broker_manifest_time(node->broker));

	entries->folded += size_of_pages(entries);
	entries->page_count = 0;
	return bg_journal_fold(&effects, text, now, err)
		       ?: bg_journal_write_state(&state, &effects, err)
		       ?: bg_blob_store(&entries->base, node->broker, BG_ENTRIES_WORKER, ++entries->serial, bg_buffer_span(&state.text), NULL, err);
}

static int fold(struct bg_node *node, struct bg_manifest_entries *entries, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer text = {0}, manifest = {0};

	/* Reading the manifest that was just stored brings the server's time up to date. */
	return bg_broker_get_manifest(node->broker, &(uint64_t){0}, &manifest, err) ?: bg_blob_load(&entries->base, node->broker, BG_ENTRIES_WORKER, &text, err)
		       ?: bg_entries_load_pages(node, entries, 0, &text, err)
		       ?: bg_entries_store_base(node, entries, &text, err);
}

static int merge(struct bg_node *node, struct bg_manifest_entries *entries, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer text = {0};
	size_t first = entries->page_count;
	uint64_t after = 0;
	int rc;

	for (size_t i = entries->page_count; i--; after += entries->pages[i].size)
		if (entries->pages[i].size <= after)
			first = i;
	if (first == entries->page_count)
		return BG_NOTHING_TO_PUBLISH;
	rc = bg_entries_load_pages(node, entries, first, &text, err);
	entries->page_count = first + 1;
	return rc
		       ?: bg_blob_store(&entries->pages[first], node->broker, BG_ENTRIES_WORKER,
					++entries->serial, bg_buffer_span(&text), NULL, err);
}

/* Bans that others have added to the tail meanwhile are kept. New pages leave the work to them. */
static int take_compacted(bg_unused struct bg_worker *worker, struct bg_manifest *manifest,
			  void *context, bg_unused struct bg_error *err)
{
	struct bg_manifest_entries *compacted = context;

	if (manifest->entries.serial + 1 != compacted->serial)
		return BG_NOTHING_TO_PUBLISH;
	bg_copy_string(compacted->tail, manifest->entries.tail);
	compacted->chain = manifest->entries.chain;
	manifest->entries = *compacted;
	return 0;
}

static void keep_blobs(json_t *kept, const struct bg_manifest_entries *entries)
{
	bg_blob_keep(kept, &entries->base);
	for (size_t i = 0; i < entries->page_count; i++)
		bg_blob_keep(kept, &entries->pages[i]);
}

/* The blobs of the manifest before stay too, for hosts that are still downloading them. */
static int collect_garbage(struct bg_worker *worker, const struct bg_manifest *before,
			   const struct bg_manifest *after, struct bg_error *err)
{
	struct bg_manifest_entries compacted = after->entries;
	uint64_t paged = size_of_pages(&compacted);
	bg_autojson json_t *kept = json_object();
	int rc;

	if (before->entries.serial == after->entries.serial)
		return 0;
	rc = paged >= SMALL_JOURNAL && 2 * paged >= compacted.base.size
		     ? fold(worker->node, &compacted, err)
		     : merge(worker->node, &compacted, err);
	/* The worker then collects garbage for that revision too. */
	if (!rc)
		return bg_store_publish(
			worker,
			&(struct bg_publishing){.edit = take_compacted, .context = &compacted},
			err);
	keep_blobs(kept, &before->entries);
	keep_blobs(kept, &after->entries);
	return rc < 0 ? rc
		      : bg_blobs_collect(worker->node->broker, BG_ENTRIES_WORKER,
					 after->entries.serial, kept, err);
}

const struct bg_worker_kind bg_entries_worker = {
	.name = BG_ENTRIES_WORKER, .follow = bg_entries_follow, .collect_garbage = collect_garbage};
