/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/lists/fallback.h"

#include <inttypes.h>

#include "base/log.h"
#include "daemon/lists/history.h"
#include "model/source.h"
#include "store/segment_store.h"

/* Rules that were rolled back must not come back, nor may what a list dropped become allows. */
static bool may_stand_in(const struct bg_records *records, const struct bg_list *earlier,
			 const struct bg_list *list)
{
	return strcmp(earlier->digest.hex, list->digest.hex) != 0 &&
	       (earlier->options.action == BG_ALLOW) == (list->options.action == BG_ALLOW) &&
	       !json_object_get(bg_record(records, BG_SUPPRESSED_RECORDS, list->name),
				earlier->digest.hex);
}

static bool add_earlier_rules(bg_fallbacks *fallbacks, const struct bg_records *records,
			      const struct bg_list *list, uint64_t number)
{
	struct bg_list_state state;
	struct bg_error ignored;

	for (; !bg_history_state(records, list->name, number, &state, &ignored) && state.since;
	     number = state.since - 1) {
		struct bg_fallback fallback = {.version = state.since, .digest = state.list.digest};

		bg_copy_string(fallback.name, list->name);
		if (state.exists && may_stand_in(records, &state.list, list) &&
		    !bg_array_push(fallbacks, fallback))
			return false;
	}
	return true;
}

bool bg_fallbacks_find(bg_fallbacks *fallbacks, const struct bg_records *records,
		       const struct bg_version *version)
{
	bg_array_each(list, &version->lists)
		if (!bg_list_is_whole(list) &&
		    !add_earlier_rules(fallbacks, records, list, version->number))
			return false;
	return true;
}

void bg_version_open_what_remains(struct bg_version *version, const bg_fallbacks *fallbacks)
{
	bg_array_each(list, &version->lists) {
		struct bg_error err;

		if (!bg_list_open(list, &err))
			continue;
		bg_log("%s", err.message);
		bg_array_each(fallback, fallbacks)
			if (!list->segment && !strcmp(fallback->name, list->name) &&
			    !bg_segment_store_open(&fallback->digest, &list->segment, &err))
				bg_log("list '%s' falls back on its rules of version %" PRIu64,
				       list->name, fallback->version);
	}
}

int bg_version_restore(struct bg_version *version, const struct bg_records *records,
		       struct bg_error *err)
{
	bg_autoarray bg_fallbacks fallbacks = {0};
	int rc = bg_history_check(records, err)
			 ?: bg_history_load(records, bg_history_newest(records), version, err);

	if (rc)
		return rc;
	if (!bg_fallbacks_find(&fallbacks, records, version))
		return bg_fail_memory(err);
	bg_version_open_what_remains(version, &fallbacks);
	return 0;
}
