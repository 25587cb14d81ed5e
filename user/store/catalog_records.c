/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "store/query.h"

int bg_catalog_put(struct bg_catalog *catalog, const char *section, const char *key,
		   const json_t *value, struct bg_error *err)
{
	bg_autofree char *text = value ? json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;

	if (!value)
		return bg_execute(catalog, err, "DELETE FROM records WHERE section = ? AND key = ?",
				  "ss", section, key);
	if (!text)
		return bg_fail_memory(err);
	return bg_execute(catalog, err, "REPLACE INTO records VALUES (?, ?, ?)", "sss", section,
			  key, text);
}

static int load_records(struct bg_catalog *catalog, const char *section, const char *key,
			json_t **records, struct bg_error *err)
{
	struct bg_query query =
		key ? bg_query_start(catalog, err,
				     "SELECT key, value FROM records WHERE section = ? AND key = ?",
				     "ss", section, key)
		    : bg_query_start(catalog, err,
				     "SELECT key, value FROM records WHERE section = ?", "s",
				     section);
	bg_autojson json_t *found = json_object();

	while (bg_query_next(&query))
		if (json_object_set_new_nocheck(
			    found, bg_query_text(&query, 0),
			    json_loads(bg_query_text(&query, 1), JSON_DECODE_ANY, NULL)))
			query.rc = bg_fail(err, -EBADMSG,
					   "cannot read the catalog's record '%s' of %s",
					   bg_quote_string(bg_query_text(&query, 0)).text, section);
	if (bg_query_finish(&query))
		return query.rc;
	*records = bg_move(&found);
	return *records ? 0 : bg_fail_memory(err);
}

int bg_catalog_section(struct bg_catalog *catalog, const char *section, json_t **records,
		       struct bg_error *err)
{
	return load_records(catalog, section, NULL, records, err);
}

int bg_catalog_get(struct bg_catalog *catalog, const char *section, const char *key, json_t **value,
		   struct bg_error *err)
{
	bg_autojson json_t *records = NULL;
	int rc = load_records(catalog, section, key, &records, err);

	*value = json_incref(json_object_get(records, key));
	return rc;
}
