/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * Adds the updates that bring lists back to how they were. Call these from a change's `plan`. A
 * change is of the fleet's lists or of the host's, and of a list that the configuration declares
 * only the rules go back.
 */

#include "daemon/lists/change.h"
#include "daemon/lists/history.h"

/*
 * With a `name`, only that list. With BG_NO_VERSION, the list goes back by one state, and without
 * a name the operator's last change is undone. It also writes the change's summary.
 */
int bg_rollback(struct bg_change *change, const struct bg_records *records, const char *name,
		uint64_t number, struct bg_error *err);
