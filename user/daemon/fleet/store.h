/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Reads the fleet's manifest on a worker, and compares it with what this node has seen. */

#include "daemon/fleet/node.h"

enum bg_store_state {
	/* The store has every revision that this node has seen. */
	BG_STORE_CURRENT,
	/* It has no manifest that this node accepts. */
	BG_STORE_EMPTY,
	/* It has gone back to an earlier revision. */
	BG_STORE_BEHIND,
	/* It went back, and then another publisher built on it. */
	BG_STORE_FORKED,
	/* It was emptied, and then a publisher without state began another lineage. */
	BG_STORE_RESTARTED,
};

struct bg_stored_manifest {
	enum bg_store_state state;
	/* The store's newest one that this node can trust and read, and the node's own newest. */
	struct bg_manifest manifest, known;
	/* Of the key's last value, which may be another. */
	uint64_t sequence;
	/* How many values that this node refuses have come after `manifest`, and why the last. */
	size_t refused;
	struct bg_error refusal;
	/*
	 * One of those is well formed, so its publisher was told that it is stored: why this node
	 * refuses it, and what it says if it can be read.
	 */
	bool has_foreign;
	struct bg_error foreign_refusal;
	struct bg_manifest foreign;
	/* This node's repair worker has been woken, and needs no operator. */
	bool is_being_repaired;
};

/* Also offers the manifest to the node. -ESTALE unless the state is BG_STORE_CURRENT. */
int bg_store_read(struct bg_node *node, struct bg_stored_manifest *stored, struct bg_error *err);
/* Fails if a new manifest would discard a well-formed one. */
int bg_store_check_replaceable(const struct bg_stored_manifest *stored, struct bg_error *err);
