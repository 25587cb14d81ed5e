/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/fleet/lists_tries.h"

#include <sys/param.h>

#include "daemon/fleet/records.h"

/* One unfinished build can be a power cut. */
enum { FORGIVEN = 1, FIRST_WAIT_MS = 300000, LONGEST_WAIT_MS = 86400000 };

/* By list: {"count": builds begun since one ended, "size" and "began_at": of the last}. */
static json_t *all_tries(const struct bg_core *core)
{
	return bg_record(&core->records, BG_FLEET_RECORDS, BG_TRIES_RECORD);
}

/* Takes `tries` over. NULL deletes. */
static void set_tries(struct bg_core *core, const char *name, json_t *tries)
{
	bg_autojson json_t *all = all_tries(core) ? json_copy(all_tries(core)) : json_object();

	if (tries ? json_object_set_new(all, name, tries) : json_object_del(all, name))
		return;
	bg_record_set(&core->records, BG_FLEET_RECORDS, BG_TRIES_RECORD,
		      json_object_size(all) ? json_incref(all) : json_null());
}

void bg_fleet_try_begin(struct bg_core *core, const char *name, uint64_t size)
{
	json_int_t count = bg_json_integer(json_object_get(all_tries(core), name), "count");

	set_tries(core, name,
		  json_pack("{sI sI sI}", "count", count + 1, "size", (json_int_t)size, "began_at",
			    (json_int_t)bg_steady_ms(&core->clock)));
}

void bg_fleet_try_end(struct bg_core *core, const char *name)
{
	set_tries(core, name, NULL);
}

bool bg_fleet_try_is_unfinished(const struct bg_core *core, const char *name)
{
	return json_object_get(all_tries(core), name);
}

/* A list that has lost a quarter of its size is tried at once. */
int64_t bg_fleet_try_due(const struct bg_core *core, const char *name, uint64_t size)
{
	const json_t *tries = json_object_get(all_tries(core), name);
	int64_t count = bg_json_integer(tries, "count"), due;

	if (count <= FORGIVEN || size <= (uint64_t)bg_json_integer(tries, "size") / 4 * 3)
		return 0;
	due = bg_json_integer(tries, "began_at") +
	      MIN((int64_t)FIRST_WAIT_MS << 2 * MIN(count - FORGIVEN - 1, 10), LONGEST_WAIT_MS);
	return due > bg_steady_ms(&core->clock) ? due : 0;
}

void bg_fleet_tries_prune(struct bg_core *core, bool (*is_kept)(const char *name, void *context),
			  void *context)
{
	bg_autojson json_t *all = json_incref(all_tries(core));
	const char *name;
	json_t *tries;

	json_object_foreach(all, name, tries)
		if (!is_kept(name, context))
			bg_fleet_try_end(core, name);
}
