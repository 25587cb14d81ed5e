/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * Keeps the journal short. Pages merge so that each is larger than all later ones, and once
 * they reach half the size of the base, all are folded into it. So the head names a logarithmic
 * number of pages, and a host that starts afresh reads little more than the base.
 */

#include "base/clock.h"
#include "daemon/fleet/entries.h"

/* Folding costs a host that is behind a full comparison, so a small journal is left alone. */
enum { SMALL_JOURNAL = 32 << 10 };

static uint64_t size_of_pages(const struct bg_manifest_entries *holds)
{
	return bg_journal_end(holds) - holds->folded - strlen(holds->tail);
}

static int store_base(struct bg_node *member, struct bg_manifest_entries *holds,
		      struct bg_buffer *text, struct bg_error *err)
{
	bg_scoped(bg_journal_writer_free) struct bg_journal_writer state = {0};
	bg_autoarray bg_effects effects = {0};

	holds->folded += size_of_pages(holds);
	holds->page_count = 0;
	return bg_journal_fold(&effects, text, bg_wall_ms(), err)
		       ?: bg_journal_write_state(&state, &effects, err)
		       ?: bg_blob_store(&holds->base, member->broker, bg_entries_worker.name, ++holds->serial, bg_buffer_span(&state.text), NULL, err);
}

static int fold(struct bg_node *member, struct bg_manifest_entries *holds, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer text = {0};

	return bg_blob_load(&holds->base, member->broker, bg_entries_worker.name, &text, err)
		       ?: bg_entries_load_pages(member, holds, 0, &text, err)
		       ?: store_base(member, holds, &text, err);
}

static int merge(struct bg_node *member, struct bg_manifest_entries *holds, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer text = {0};
	size_t first = holds->page_count;
	uint64_t after = 0;
	int rc;

	for (size_t i = holds->page_count; i--; after += holds->pages[i].size)
		if (holds->pages[i].size <= after)
			first = i;
	if (first == holds->page_count)
		return BG_NOTHING_TO_PUBLISH;
	rc = bg_entries_load_pages(member, holds, first, &text, err);
	holds->page_count = first + 1;
	return rc
		       ?: bg_blob_store(&holds->pages[first], member->broker,
					bg_entries_worker.name, ++holds->serial,
					bg_buffer_span(&text), NULL, err);
}

/* Bans that others have added to the tail meanwhile are kept. New pages leave the work to them. */
static int take_compacted(bg_unused struct bg_worker *lane, struct bg_manifest *head, void *context,
			  bg_unused struct bg_error *err)
{
	struct bg_manifest_entries *compacted = context;

	if (head->holds.serial + 1 != compacted->serial)
		return BG_NOTHING_TO_PUBLISH;
	bg_copy_string(compacted->tail, head->holds.tail);
	compacted->chain = head->holds.chain;
	head->holds = *compacted;
	return 0;
}

static void keep_blobs(json_t *kept, const struct bg_manifest_entries *holds)
{
	bg_blob_keep(kept, &holds->base);
	for (size_t i = 0; i < holds->page_count; i++)
		bg_blob_keep(kept, &holds->pages[i]);
}

/* The blobs of the head before stay too, for hosts that are still downloading them. */
int bg_entries_collect_garbage(struct bg_worker *lane, const struct bg_manifest *before,
			       const struct bg_manifest *after, struct bg_error *err)
{
	struct bg_manifest_entries compacted = after->holds;
	uint64_t paged = size_of_pages(&compacted);
	bg_autojson json_t *kept = json_object();
	int rc;

	if (before->holds.serial == after->holds.serial)
		return 0;
	rc = paged >= SMALL_JOURNAL && 2 * paged >= compacted.base.size
		     ? fold(lane->member, &compacted, err)
		     : merge(lane->member, &compacted, err);
	/* That is tidied in its turn. */
	if (!rc)
		return bg_store_publish(lane, &(struct bg_publishing){take_compacted, &compacted},
					err);
	keep_blobs(kept, &before->holds);
	keep_blobs(kept, &after->holds);
	return rc < 0 ? rc
		      : bg_blobs_collect(lane->member->broker, bg_entries_worker.name,
					 after->holds.serial, kept, err);
}

/* A new chain, and a base beyond every host's position, make each compare in full. */
int bg_entries_repair(struct bg_worker *lane, struct bg_manifest *head, struct bg_error *err)
{
	bg_scoped(bg_journal_writer_free) struct bg_journal_writer enforced = {0};
	struct bg_manifest_entries *holds = &head->holds;
	char salt[17];

	bg_random_name(salt);
	*holds = (struct bg_manifest_entries){holds->serial, .folded = bg_journal_end(holds) + 1,
					      .chain = bg_digest_of(NULL, bg_span_of(salt))};
	return bg_entries_read_enforced(lane->member, &enforced, err)
		       ?: store_base(lane->member, holds, &enforced.text, err);
}
