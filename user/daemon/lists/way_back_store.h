/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Stores the records of a way back, which goes on whether or not the disk takes them. */

#include "daemon/core/core.h"

struct bg_way_back_store {
	struct bg_core *core;
	void (*go_on)(struct bg_way_back_store *store);
	/* A way back is in force or about to be, and the disk does not have it yet. */
	bool has_unstored;
	bool is_storing, awaits_disk;
	struct bg_commit commit;
	struct event *timer;
};

/* False when memory runs out. */
bool bg_way_back_store_init(struct bg_way_back_store *store, struct bg_core *core,
			    void (*go_on)(struct bg_way_back_store *store));
/* For records that are applied already. Calls `go_on` when the disk answers, or fails to. */
void bg_way_back_store(struct bg_way_back_store *store);
/* Tries again, if the disk has refused. */
void bg_way_back_retry(struct bg_way_back_store *store);
