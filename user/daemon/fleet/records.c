/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What a fleet keeps on a host. A build without fleets can meet it in a state directory too. */

#include "daemon/fleet/records.h"

bool bg_fleet_has_leftovers(const struct bg_records *records)
{
	return bg_record(records, BG_FLEET_RECORDS, BG_LISTS_WORKER) ||
	       bg_record(records, BG_FLEET_RECORDS, BG_ENTRIES_WORKER);
}
