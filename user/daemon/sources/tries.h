/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * A feed can be too large for the machine, and then its build kills the daemon. So each try is
 * stored before the build, and a list whose builds never end is tried less and less often.
 */

#include "daemon/core/core.h"

void bg_try_begin(struct bg_core *core, const char *name);
void bg_try_end(struct bg_core *core, const char *name);
/* How many builds of the list in a row have not ended. */
int64_t bg_tries_unfinished(const struct bg_core *core, const char *name);
/* One unfinished build can be a power cut. After more, the list waits until its source is due. */
bool bg_tries_must_wait(const struct bg_core *core, const char *name);
/* At start: notes the failure of each list that must now wait. */
void bg_tries_recover(struct bg_core *core);
