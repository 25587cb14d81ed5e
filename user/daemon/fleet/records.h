/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "daemon/fleet/fleet.h"

#define BG_FLEET_RECORDS "fleet"
/* The manifest that each of these workers last applied. Their chunks have the same prefixes. */
#define BG_LISTS_WORKER "lists"
#define BG_ENTRIES_WORKER "holds"
/* {"index": the index that was last applied, "refused": {LIST: why it is not enforced}}. */
#define BG_INDEX_RECORD "index"
/* {"offset": how far the steady clock was ahead of the date when the entries were applied}. */
#define BG_DATE_RECORD "date"
/* See lists_tries.h. */
#define BG_TRIES_RECORD "tries"
/* The addresses of the NATS servers. */
#define BG_SERVERS_RECORD "servers"

/* Whether a fleet's lists, bans or allows have been applied here, and not dropped since. */
bool bg_fleet_has_leftovers(const struct bg_records *records);
