/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/sources/tries.h"

#include <sys/param.h>

#include "base/log.h"
#include "daemon/sources/source.h"

/* By list: {"count": builds begun since one ended, "noted": the count that its source knows of}. */
#define TRIES "unfinished_builds"

enum { FORGIVEN = 1, FIRST_WAIT_SECONDS = 300 };

int64_t bg_tries_unfinished(const struct bg_core *core, const char *name)
{
	return bg_json_integer(bg_record(&core->records, TRIES, name), "count");
}

void bg_try_begin(struct bg_core *core, const char *name)
{
	bg_record_set(&core->records, TRIES, name,
		      json_pack("{sI}", "count", (json_int_t)bg_tries_unfinished(core, name) + 1));
}

void bg_try_end(struct bg_core *core, const char *name)
{
	bg_record_set(&core->records, TRIES, name, json_null());
}

bool bg_tries_must_wait(const struct bg_core *core, const char *name)
{
	return bg_tries_unfinished(core, name) > FORGIVEN &&
	       bg_source_due(core, name) > bg_steady_ms(&core->clock);
}

static void note_failure(struct bg_core *core, const char *name, json_int_t count)
{
	static const char cause[] =
		"the daemon was killed each time that it built this list, perhaps for lack of memory";
	bg_autosource struct bg_source source = {0};

	bg_source_load_current(core, name, &source);
	bg_log("list %s stays as it was: %s", name, cause);
	bg_source_note_failure(
		&source, cause, (int64_t)FIRST_WAIT_SECONDS << MIN(2 * (count - FORGIVEN - 1), 20),
		bg_config_find_list(&core->config, name), bg_steady_ms(&core->clock));
	bg_record_set(&core->records, BG_SOURCE_RECORDS, name, bg_source_encode(&source));
	bg_record_set(&core->records, TRIES, name,
		      json_pack("{sI sI}", "count", count, "noted", count));
}

void bg_tries_recover(struct bg_core *core)
{
	bg_autojson json_t *all = json_copy(bg_records_section(&core->records, TRIES));
	const char *name;
	json_t *record;

	json_object_foreach(all, name, record) {
		json_int_t count = bg_json_integer(record, "count");

		if (count > FORGIVEN && count != bg_json_integer(record, "noted"))
			note_failure(core, name, count);
	}
}
