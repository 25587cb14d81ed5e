/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/bans/publisher.h"

static int check(bg_unused const struct bg_publisher *publisher, bg_unused struct bg_error *err)
{
	return 0;
}

static void submit_change(const struct bg_publisher *publisher, struct bg_change *change)
{
	bg_changes_submit(bg_bans_changes(publisher->part), change);
}

static void submit_entries(const struct bg_publisher *publisher, const struct bg_entry_edit *edit,
			   bool all, struct bg_span lines, bg_entries_done *done, void *context)
{
	if (all)
		bg_entries_remove_all(publisher->part, edit, done, context);
	else
		bg_entries_submit(publisher->part, edit, lines.at, bg_span_length(lines), done,
				  context);
}

struct bg_publisher bg_local_publisher(struct bg_bans *bans)
{
	return (struct bg_publisher){.origin = BG_ORIGIN_LOCAL,
				     .check = check,
				     .submit_change = submit_change,
				     .submit_entries = submit_entries,
				     .part = bans};
}
