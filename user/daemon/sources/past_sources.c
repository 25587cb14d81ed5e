/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/sources/past_sources.h"

#include "daemon/sources/source.h"
#include "daemon/sources/subscriptions.h"

/* By list, oldest first: [{"until": the last version that had it, "source": its record}]. */
#define PAST "past_sources"

static bool have_same_url(const json_t *a, const json_t *b)
{
	return !strcmp(bg_json_string(a, "url"), bg_json_string(b, "url"));
}

int bg_source_replace(struct bg_daemon *daemon, const char *name, const json_t *source,
		      struct bg_error *err)
{
	bg_autojson json_t *old = bg_source_load(daemon, name), *past = NULL;
	int rc = bg_catalog_put(daemon->catalog, BG_SOURCES, name, source, err)
			 ?: bg_catalog_get(daemon->catalog, PAST, name, &past, err);

	if (rc || !json_object_size(old) || have_same_url(old, source))
		return rc;
	past = past ?: json_array();
	if (json_array_append_new(past, json_pack("{sIsO}", "until",
						  (json_int_t)daemon->live.version.number, "source",
						  old)))
		return bg_fail_memory(err);
	return bg_catalog_put(daemon->catalog, PAST, name, past, err);
}

json_t *bg_source_in_version(struct bg_daemon *daemon, const char *name, uint64_t number)
{
	bg_autojson json_t *now = bg_source_load(daemon, name), *past = NULL;
	struct bg_error ignored;
	json_t *entry;
	size_t i;

	bg_catalog_get(daemon->catalog, PAST, name, &past, &ignored);
	json_array_foreach(past, i, entry) {
		json_t *then = json_object_get(entry, "source");

		if ((uint64_t)bg_json_integer(entry, "until") >= number)
			return have_same_url(then, now) ? NULL : json_incref(then);
	}
	return NULL;
}

static bool drop_older(json_t *past, uint64_t oldest)
{
	size_t count = json_array_size(past);

	while (json_array_size(past) &&
	       (uint64_t)bg_json_integer(json_array_get(past, 0), "until") < oldest)
		json_array_remove(past, 0);
	return json_array_size(past) < count;
}

int bg_past_sources_prune(struct bg_daemon *daemon, struct bg_error *err)
{
	bg_autoarray bg_version_numbers numbers = {0};
	bg_autojson json_t *all = NULL;
	int rc = bg_catalog_version_numbers(daemon->catalog, &numbers, err)
			 ?: bg_catalog_section(daemon->catalog, PAST, &all, err);
	const char *name;
	json_t *past;

	json_object_foreach(all, name, past)
		if (!rc && numbers.count && drop_older(past, numbers.items[numbers.count - 1]))
			rc = bg_catalog_put(daemon->catalog, PAST, name,
					    json_array_size(past) ? past : NULL, err);
	return rc;
}
