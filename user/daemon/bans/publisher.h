/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Where an operator's changes go: to this host alone, or to its fleet. */

#include "daemon/bans/bans.h"

struct bg_publisher {
	enum bg_origin origin;
	/* Fails if nothing can be published there. */
	int (*check)(const struct bg_publisher *publisher, struct bg_error *err);
	/* As bg_changes_submit(). A change for the fleet needs a `done`, and takes no `record`. */
	void (*submit_change)(const struct bg_publisher *publisher, struct bg_change *change);
	/* As bg_entries_submit(). With `all`, a removal is of every key that the owner has. */
	void (*submit_entries)(const struct bg_publisher *publisher,
			       const struct bg_entry_edit *edit, bool all, struct bg_span lines,
			       bg_entries_done *done, void *context);
	void *part;
};

struct bg_publishers {
	struct bg_publisher local, fleet;
};

struct bg_publisher bg_local_publisher(struct bg_bans *bans);

/* By the change's origin. */
static inline void bg_publish_change(const struct bg_publishers *publishers,
				     struct bg_change *change)
{
	const struct bg_publisher *publisher =
		change->origin == BG_ORIGIN_FLEET ? &publishers->fleet : &publishers->local;

	publisher->submit_change(publisher, change);
}
