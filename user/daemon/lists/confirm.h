/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* `push --confirm`: a list goes back by itself unless `confirm` arrives in time. */

#include "daemon/lists/change.h"

/* Within the change's transaction, before the list's new source is recorded. */
int bg_confirm_record(const struct bg_change *change, const struct bg_update *update,
		      struct bg_error *err);
bool bg_confirm_needs_version(struct bg_daemon *daemon, uint64_t number);
