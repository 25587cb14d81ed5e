/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <inttypes.h>

#include "store/query.h"

int bg_catalog_add_version(struct bg_catalog *catalog, const struct bg_version *version,
			   struct bg_error *err)
{
	int rc = bg_execute(catalog, err, "INSERT INTO versions VALUES (?, ?, ?)", "iis",
			    version->number, version->created_at, version->summary);

	for (size_t i = 0; !rc && i < version->lists.count; i++) {
		const struct bg_list *list = &version->lists.items[i];

		rc = bg_execute(catalog, err,
				"INSERT INTO lists VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
				"isisssiisii", version->number, list->name, (int64_t)list->id,
				list->digest.hex, bg_action_names[list->action],
				bg_direction_names[list->direction], (int64_t)list->silent,
				(int64_t)list->as_is, bg_origin_names[list->origin], list->rules,
				list->changed_at);
	}
	return rc;
}

static int read_list(const struct bg_query *row, struct bg_version *version, struct bg_error *err)
{
	struct bg_list *list = bg_version_add(version, bg_query_text(row, 0));
	int action = bg_name_index(bg_action_names, bg_query_text(row, 3));
	int direction = bg_name_index(bg_direction_names, bg_query_text(row, 4));
	int origin = bg_name_index(bg_origin_names, bg_query_text(row, 7));
	int64_t id = bg_query_integer(row, 1);

	if (!list)
		return bg_fail_memory(err);
	if (action <= BG_PASS || direction < 0 || origin < 0 || id < BG_LIST_FIRST ||
	    id >= BG_LIST_IDS)
		return bg_fail(err, -EBADMSG, "the catalog's entry for list '%s' is damaged",
			       bg_quote_string(list->name).text);
	list->id = id;
	bg_copy_string(list->digest.hex, bg_query_text(row, 2));
	list->action = action;
	list->direction = direction;
	list->silent = bg_query_integer(row, 5);
	list->as_is = bg_query_integer(row, 6);
	list->origin = origin;
	list->rules = bg_query_integer(row, 8);
	list->changed_at = bg_query_integer(row, 9);
	return 0;
}

int bg_catalog_load_version(struct bg_catalog *catalog, uint64_t number, struct bg_version *version,
			    struct bg_error *err)
{
	struct bg_query query = bg_query_start(
		catalog, err, "SELECT created_at, summary FROM versions WHERE number = ?", "i",
		number);

	*version = (struct bg_version){.number = number};
	if (bg_query_next(&query)) {
		version->created_at = bg_query_integer(&query, 0);
		bg_copy_string(version->summary, bg_query_text(&query, 1));
	} else if (!query.rc && number) {
		query.rc = bg_fail(err, -ENOENT,
				   "there is no version %" PRIu64 ": see 'bloomgate versions'",
				   number);
	}
	if (bg_query_finish(&query))
		return query.rc;
	query = bg_query_start(
		catalog, err,
		"SELECT name, id, digest, action, direction, silent, as_is, origin, rules,"
		" changed_at FROM lists WHERE version = ? ORDER BY name",
		"i", number);
	while (bg_query_next(&query))
		query.rc = read_list(&query, version, err);
	return bg_query_finish(&query);
}

int bg_catalog_version_numbers(struct bg_catalog *catalog, bg_version_numbers *numbers,
			       struct bg_error *err)
{
	struct bg_query query = bg_query_start(
		catalog, err, "SELECT number FROM versions ORDER BY number DESC", "");

	while (bg_query_next(&query))
		if (!bg_array_push(numbers, bg_query_integer(&query, 0)))
			query.rc = bg_fail_memory(err);
	return bg_query_finish(&query);
}

int bg_catalog_forget_version(struct bg_catalog *catalog, uint64_t number, struct bg_error *err)
{
	return bg_execute(catalog, err, "DELETE FROM lists WHERE version = ?", "i", number)
		       ?: bg_execute(catalog, err, "DELETE FROM versions WHERE number = ?", "i",
				     number);
}

int bg_catalog_digests(struct bg_catalog *catalog, json_t **digests, struct bg_error *err)
{
	struct bg_query query =
		bg_query_start(catalog, err, "SELECT DISTINCT digest FROM lists", "");

	*digests = json_object();
	while (bg_query_next(&query))
		if (json_object_set_new_nocheck(*digests, bg_query_text(&query, 0), json_true()))
			query.rc = bg_fail_memory(err);
	return bg_query_finish(&query);
}
