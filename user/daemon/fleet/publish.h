/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Replacing the fleet's manifest, on a worker. */

#include "daemon/fleet/store.h"

typedef int bg_store_step(struct bg_worker *worker, const struct bg_manifest *manifest,
			  void *context, struct bg_error *err);

/* Waits out an outage, and calls `step` with the manifest that a change can build on. */
int bg_store_prepare(struct bg_worker *worker, const struct bg_job *job, bg_store_step *step,
		     void *context, struct bg_error *err);

enum { BG_NOTHING_TO_PUBLISH = 1 };

struct bg_publishing {
	/*
	 * Edits the stored manifest, which has its new revision already. It is called again
	 * whenever another publisher gets in first.
	 */
	int (*edit)(struct bg_worker *worker, struct bg_manifest *manifest, void *context,
		    struct bg_error *err);
	void *context;
	/* Starts from this node's own manifest, whatever the store has. */
	bool repairs;
	/* What the store has, during `edit`. */
	const struct bg_stored_manifest *base;
	/* The result. */
	struct bg_manifest manifest;
	bool is_published;
	/* Empty, unless the operator should know of something that was replaced. */
	struct bg_error note;
};

int bg_store_publish(struct bg_worker *worker, struct bg_publishing *publishing,
		     struct bg_error *err);
/* What a command's result says of it. */
json_t *bg_publishing_json(const struct bg_worker *worker, const struct bg_publishing *publishing);
