/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * A repair stores all that this node enforces anew, as one revision. If other publishers have built
 * on a store that lacked this node's revisions, their changes are merged in. A merge that could
 * undo a removal is made only on request, and names what it may bring back.
 */

#include "daemon/fleet/publish.h"

enum bg_repair_mode {
	/* Only if the store has lost revisions or chunks, and was not emptied. */
	BG_REPAIR_IF_NEEDED,
	BG_REPAIR_ASKED,
	/* Discards whatever the store has and this node does not enforce. */
	BG_REPAIR_FORCED,
};

/* On the repair worker. `result` is set on success. */
int bg_repair(struct bg_worker *worker, enum bg_repair_mode mode, json_t **result,
	      struct bg_error *err);

/* Lists and entries for a message: the first few by name, and how many there are. */
struct bg_mentions {
	char text[120];
	size_t named, count;
};

struct bg_merge_findings {
	/* Why the merge could undo a change, or NULL. */
	const char *doubt;
	/* What stays although only one branch has it, and the other may have removed it. */
	struct bg_mentions only_own, only_rival;
	/* This node's entries that the rival has removed, perhaps before the fork. */
	struct bg_mentions lifted;
	/* Lists that both branches changed or removed. */
	struct bg_mentions conflicts;
};

struct bg_repair {
	struct bg_node *node;
	enum bg_repair_mode mode;
	/* This node's newest manifest, and the store's if that is to be merged in, or else NULL. */
	const struct bg_manifest *own, *rival;
	/* The last revision that those two share. Zero unless the rival's changes are the later. */
	struct bg_last_write fork;
	struct bg_merge_findings findings;
	/* What bg_broker_list_chunks() found. */
	json_t *chunks;
	struct bg_publishing publishing;
};

/* These run in this order, and only the last two write to the store. */

/* Fills `text` with the journal that the repair is to publish. */
int bg_repair_gather_entries(struct bg_repair *repair, struct bg_buffer *text,
			     struct bg_error *err);
/* Gathers the lists, calls bg_repair_review(), and stores them for the manifest. */
int bg_repair_lists(struct bg_repair *repair, struct bg_manifest *manifest, struct bg_error *err);
int bg_repair_store_entries(const struct bg_repair *repair, struct bg_manifest_entries *entries,
			    struct bg_buffer *text, struct bg_error *err);

void bg_mention(struct bg_mentions *mentions, const char *kind, const char *name);
/* Fails if the findings need an operator. Otherwise it puts them in the publishing's note. */
int bg_repair_review(struct bg_repair *repair, struct bg_error *err);
