/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * A repair stores all that this node enforces anew, as one revision. If other publishers have built
 * on a store that lacked this node's revisions, their changes are merged in.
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

struct bg_repair {
	struct bg_node *node;
	enum bg_repair_mode mode;
	/* This node's newest manifest, and the store's if that is to be merged in, or else NULL. */
	const struct bg_manifest *own, *rival;
	/* The last revision that those two share. */
	struct bg_last_write fork;
	/* What bg_broker_list_chunks() found. */
	json_t *chunks;
	struct bg_publishing publishing;
};

/* Stores the lists for the manifest that is being made. */
int bg_repair_lists(struct bg_repair *repair, struct bg_manifest *manifest, struct bg_error *err);
