/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Reading and replacing the fleet's manifest, on a worker. */

#include "daemon/fleet/node.h"

struct bg_stored_manifest {
	/* The newest one that this host accepts. */
	struct bg_manifest manifest;
	/* Of the key's last value, which may be another. */
	uint64_t sequence;
	/* How many values that this host refuses have come after it, and why the last. */
	size_t refused;
	struct bg_error refusal;
};

/* Also offers it to the node. -ESTALE if the store has lost what this host has seen. */
int bg_store_read(struct bg_node *node, struct bg_stored_manifest *stored, struct bg_error *err);
/* Waits out an outage, and makes the worker follow the manifest. */
int bg_store_catch_up(struct bg_worker *worker, const struct bg_job *job, struct bg_error *err);

enum { BG_NOTHING_TO_PUBLISH = 1 };

struct bg_publishing {
	/* Edits the stored manifest. It is called again whenever another publisher gets in first.
	 */
	int (*edit)(struct bg_worker *worker, struct bg_manifest *manifest, void *context,
		    struct bg_error *err);
	void *context;
	/* Starts from this host's own manifest, whatever the store holds. */
	bool repairs;
	/* The outcome. */
	struct bg_manifest manifest;
	bool is_published;
	/* Empty, unless a refused value was replaced. */
	struct bg_error note;
};

int bg_store_publish(struct bg_worker *worker, struct bg_publishing *publishing,
		     struct bg_error *err);
/* What a command's result says of it. */
json_t *bg_publishing_json(const struct bg_worker *worker, const struct bg_publishing *publishing);

/* Each of these stores the worker's part anew from what this host enforces. */
int bg_lists_repair(struct bg_worker *worker, struct bg_manifest *manifest, struct bg_error *err);
int bg_entries_repair(struct bg_worker *worker, struct bg_manifest *manifest, struct bg_error *err);
