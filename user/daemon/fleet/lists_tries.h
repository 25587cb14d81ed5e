/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * A list can be too large for one node, and then its build kills the daemon. So each try is stored
 * before the build, and a list whose builds never end is tried less and less often. A fleet's list
 * has no source on a follower to carry that wait, as a feed has (sources/tries.h). On the loop.
 */

#include "daemon/core/core.h"

/* `size` is that of the list's file. */
void bg_fleet_try_begin(struct bg_core *core, const char *name, uint64_t size);
void bg_fleet_try_end(struct bg_core *core, const char *name);
bool bg_fleet_try_is_unfinished(const struct bg_core *core, const char *name);
/* Until when a list of that size must wait, on the steady clock, or 0 if it need not. */
int64_t bg_fleet_try_due(const struct bg_core *core, const char *name, uint64_t size);
/* Forgets the tries of the lists for which `is_kept` is false. */
void bg_fleet_tries_prune(struct bg_core *core, bool (*is_kept)(const char *name, void *context),
			  void *context);
