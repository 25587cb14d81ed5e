/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* For use by the two holds files. */

#include "daemon/fleet/store.h"
#include "fleet/journal.h"

/* Writes the fleet's holds that this host enforces, as a journal. */
int bg_entries_read_enforced(struct bg_node *node, struct bg_journal_writer *writer,
			     struct bg_error *err);
/* Appends the pages from `first` on. */
int bg_entries_load_pages(struct bg_node *node, const struct bg_manifest_entries *entries,
			  size_t first, struct bg_buffer *text, struct bg_error *err);
int bg_entries_collect_garbage(struct bg_worker *worker, const struct bg_manifest *before,
			       const struct bg_manifest *after, struct bg_error *err);

/* A hold's end, between this host's steady clock and the date that the fleet shares. */
int64_t bg_entry_end_to_fleet(const struct bg_fleet *fleet, int64_t until);

static inline void bg_journal_writer_free(struct bg_journal_writer *writer)
{
	bg_buffer_free(&writer->text);
}
