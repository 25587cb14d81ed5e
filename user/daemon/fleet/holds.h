/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* For use by the two holds files. */

#include "daemon/fleet/store.h"
#include "fleet/journal.h"

/* Writes the fleet's holds that this host enforces, as a journal. */
int bg_holds_read_enforced(struct bg_journal_writer *writer, struct bg_error *err);
/* Appends the pages from `first` on. */
int bg_holds_load_pages(struct bg_member *member, const struct bg_head_holds *holds, size_t first,
			struct bg_buffer *text, struct bg_error *err);
int bg_holds_tidy(struct bg_lane *lane, const struct bg_head *before, const struct bg_head *after,
		  struct bg_error *err);

/* A hold's end, between this host's steady clock and the date that the fleet shares. */
int64_t bg_hold_end_to_fleet(int64_t until);

static inline void bg_journal_writer_free(struct bg_journal_writer *writer)
{
	bg_buffer_free(&writer->text);
}
