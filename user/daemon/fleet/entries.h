/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The fleet's bans and allows. */

#include "daemon/fleet/publish.h"
#include "fleet/journal.h"

/* Writes the fleet's entries that this node enforces, as a journal. */
int bg_entries_read_enforced(struct bg_node *node, struct bg_journal_writer *writer,
			     struct bg_error *err);
/* Appends the pages from `first` on. */
int bg_entries_load_pages(struct bg_node *node, const struct bg_manifest_entries *entries,
			  size_t first, struct bg_buffer *text, struct bg_error *err);
/* Appends the whole journal. */
int bg_entries_load_all(struct bg_node *node, const struct bg_manifest_entries *entries,
			struct bg_buffer *text, struct bg_error *err);
/* Fills `text` with the edits after `position`. -ESTALE if they have been folded into the base. */
int bg_entries_load_since(struct bg_node *node, const struct bg_manifest_entries *entries,
			  uint64_t position, struct bg_buffer *text, struct bg_error *err);
/* Makes what remains of the journal in `text` the base, in place of the pages. */
int bg_entries_store_base(struct bg_node *node, struct bg_manifest_entries *entries,
			  struct bg_buffer *text, struct bg_error *err);
int bg_entries_follow(struct bg_worker *worker, const struct bg_manifest *manifest,
		      struct bg_error *err);

/* Converting between two clocks is not exact. */
enum { BG_SAME_TIME_MS = 1000 };

/* How far this host's steady clock is ahead of the date, which is what the fleet shares. */
int64_t bg_date_offset(const struct bg_fleet *fleet);
/* Whether the date has been set since the entries' ends were converted. */
bool bg_date_was_set(const struct bg_node *node);
/* On a worker. Fails unless this node's date lets it have every entry that is still in force. */
int bg_entries_check_date(struct bg_node *node, struct bg_error *err);
/* An entry's end, from the steady clock to the date. */
int64_t bg_entry_end_to_fleet(const struct bg_fleet *fleet, int64_t until);

static inline void bg_journal_writer_free(struct bg_journal_writer *writer)
{
	bg_buffer_free(&writer->text);
}
