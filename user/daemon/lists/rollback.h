/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * Adds the updates that bring lists back to how an earlier version had them. Call these from a
 * change's `plan`. A change is of the fleet's lists or of the host's, and of a list that the
 * configuration declares only the rules go back.
 */

#include "daemon/lists/change.h"

int bg_rollback_all(struct bg_change *change, uint64_t number, struct bg_error *err);
int bg_rollback_list(struct bg_change *change, const char *name, uint64_t number,
		     struct bg_error *err);
/* The newest version in which the list, or with NULL any that it may edit, was not as it is now. */
int bg_rollback_find_previous(const struct bg_change *change, const char *name, uint64_t *number,
			      struct bg_error *err);
