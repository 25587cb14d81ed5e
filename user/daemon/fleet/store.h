/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Reading and replacing the fleet's head, on a lane. */

#include "daemon/fleet/node.h"

struct bg_stored_manifest {
	/* The newest one that this host accepts. */
	struct bg_manifest head;
	/* Of the key's last value, which may be another. */
	uint64_t sequence;
	/* How many values that this host refuses have come after it, and why the last. */
	size_t refused;
	struct bg_error refusal;
};

/* Also offers it to the member. -ESTALE if the store has lost what this host has seen. */
int bg_store_read(struct bg_node *member, struct bg_stored_manifest *stored, struct bg_error *err);
/* Waits out an outage, and makes the lane follow the head. */
int bg_store_catch_up(struct bg_worker *lane, const struct bg_job *job, struct bg_error *err);

enum { BG_NOTHING_TO_PUBLISH = 1 };

struct bg_publishing {
	/* Edits the stored head. It is called again whenever another publisher gets in first. */
	int (*edit)(struct bg_worker *lane, struct bg_manifest *head, void *context,
		    struct bg_error *err);
	void *context;
	/* Starts from this host's own head, whatever the store holds. */
	bool repairs;
	/* The outcome. */
	struct bg_manifest head;
	bool is_published;
	/* Empty, unless a refused value was replaced. */
	struct bg_error note;
};

int bg_store_publish(struct bg_worker *lane, struct bg_publishing *publishing,
		     struct bg_error *err);
/* What a command's result says of it. */
json_t *bg_publishing_json(const struct bg_worker *lane, const struct bg_publishing *publishing);

/* Each of these stores the lane's part anew from what this host enforces. */
int bg_lists_repair(struct bg_worker *lane, struct bg_manifest *head, struct bg_error *err);
int bg_entries_repair(struct bg_worker *lane, struct bg_manifest *head, struct bg_error *err);
