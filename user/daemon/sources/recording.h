/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * What each change stores about its lists' sources. A removed list keeps its source, and a list
 * keeps the sources that it had before, so that a rollback brings a subscription back too.
 */

#include "daemon/lists/change.h"

/* For each update that succeeds, whether or not it changed its list. */
void bg_sources_record(const struct bg_core *core, const struct bg_change *change,
		       const struct bg_update *update, struct bg_transaction *transaction);
/* Forgets the sources, and so the secrets, that no rollback can bring back. */
void bg_sources_forget_unreachable(struct bg_core *core);
