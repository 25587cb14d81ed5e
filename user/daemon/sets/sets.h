/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * daemon/sets opens the host-side sets, and gives them their upkeep on a thread of its own each
 * second. Requests run on further threads (api/set_jobs.h), and user/set does the locking.
 */

#include "daemon/core/core.h"
#include "set/set.h"

struct bg_set_keeper {
	struct bg_core *core;
	/* NULL while their directory cannot be read, and `unreadable` then says why. */
	struct bg_sets *sets;
	struct bg_error unreadable;
	bool is_maintaining;
};

int bg_set_keeper_new(struct bg_set_keeper **keeper, struct bg_core *core, struct bg_error *err);
