/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "daemon/fleet/fleet.h"

/* The catalog's section: the manifest that each of these workers last applied, and "servers". */
#define BG_FLEET_RECORDS "fleet"
#define BG_LISTS_WORKER "lists"
#define BG_ENTRIES_WORKER "holds"

/* Whether a fleet's lists, bans or allows have been applied here, and not dropped since. */
bool bg_fleet_has_leftovers(const struct bg_records *records);
