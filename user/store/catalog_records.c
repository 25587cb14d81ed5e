/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "store/query.h"

bool bg_records_insert(json_t *records, const char *section, const char *key, json_t *value)
{
	if (!json_object_get(records, section))
		json_object_set_new_nocheck(records, section, json_object());
	return !json_object_set_new_nocheck(json_object_get(records, section), key, value);
}

static int write_record(struct bg_catalog *catalog, const char *section, const char *key,
			const json_t *value, struct bg_error *err)
{
	bg_autofree char *text = NULL;

	if (json_is_null(value))
		return bg_execute(catalog, err, "DELETE FROM records WHERE section = ? AND key = ?",
				  "ss", section, key);
	text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
	return text ? bg_execute(catalog, err, "REPLACE INTO records VALUES (?, ?, ?)", "sss",
				 section, key, text)
		    : bg_fail_memory(err);
}

int bg_catalog_write_records(struct bg_catalog *catalog, const json_t *records,
			     struct bg_error *err)
{
	const char *name, *key;
	json_t *section, *value;
	int rc = 0;

	json_object_foreach((json_t *)records, name, section)
		json_object_foreach(section, key, value)
			rc = rc ?: write_record(catalog, name, key, value, err);
	return rc;
}

static json_t *parse_record(const char *text)
{
	json_error_t problem;
	json_t *value = json_loads(text, JSON_DECODE_ANY, &problem);

	return value || json_error_code(&problem) == json_error_out_of_memory ? value : json_null();
}

int bg_catalog_read_stored_records(struct bg_catalog *catalog, json_t *records,
				   struct bg_error *err)
{
	struct bg_query query =
		bg_query_start(catalog, err, "SELECT section, key, value FROM records", "");

	while (bg_query_next(&query))
		if (!bg_records_insert(records, bg_query_text(&query, 0), bg_query_text(&query, 1),
				       parse_record(bg_query_text(&query, 2))))
			query.rc = bg_fail_memory(err);
	return bg_query_finish(&query);
}
