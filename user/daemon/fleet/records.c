/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What a fleet keeps on a host. A build without fleets can meet it in a state directory too. */

#include "daemon/fleet/records.h"

void bg_fleet_name_list(char out[BG_LABEL_MAX + 17], const char *name)
{
	struct bg_span rest = bg_span_of(name);

	bg_span_take(&rest, BG_FLEET_PREFIX);
	snprintf(out, BG_LABEL_MAX + 17, BG_FLEET_PREFIX "%.70s", rest.at);
}

bool bg_fleet_has_leftovers(struct bg_daemon *daemon)
{
	bg_autojson json_t *records = NULL;
	struct bg_error ignored;

	bg_catalog_section(daemon->catalog, BG_FLEET_RECORDS, &records, &ignored);
	return json_object_get(records, BG_LISTS_WORKER) ||
	       json_object_get(records, BG_ENTRIES_WORKER);
}
