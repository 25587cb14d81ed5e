/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Clears away entries that have ended, and stores those that the disk once refused. */

#include "daemon/bans/bans.h"

int bg_entry_upkeep_new(struct bg_core *core, struct bg_active *active, struct bg_error *err);
