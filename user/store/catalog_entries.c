/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "store/query.h"

static int visit_rows(struct bg_query query, bg_entry_visitor *visit, void *context)
{
	while (bg_query_next(&query)) {
		struct bg_entry entry = {bg_query_integer(&query, 0) ? BG_ENTRY_ALLOW
								     : BG_ENTRY_BAN,
					 bg_query_text(&query, 1), bg_query_text(&query, 2),
					 bg_query_integer(&query, 3)};

		query.rc = visit(&entry, context, query.err);
	}
	return bg_query_finish(&query);
}

int bg_catalog_add_entry(struct bg_catalog *catalog, const struct bg_entry *entry,
			 struct bg_error *err)
{
	return bg_execute(
		catalog, err,
		"INSERT INTO holds VALUES (?, ?, ?, ?)"
		" ON CONFLICT DO UPDATE SET until = excluded.until WHERE excluded.until > until",
		"issi", (int64_t)entry->kind, entry->key, entry->owner, entry->until);
}

int bg_catalog_remove_entry(struct bg_catalog *catalog, const struct bg_entry *entry,
			    struct bg_error *err)
{
	return bg_execute(catalog, err,
			  "DELETE FROM holds WHERE kind = ? AND key = ?"
			  " AND coalesce(owner = ?, owner || ':' NOT GLOB '" BG_FLEET_OWNER ":*')",
			  "iss", (int64_t)entry->kind, entry->key, entry->owner)
		       ?: bg_catalog_changes(catalog);
}

int bg_catalog_entries_on(struct bg_catalog *catalog, const struct bg_entry *of,
			  bg_entry_visitor *visit, void *context, struct bg_error *err)
{
	return visit_rows(bg_query_start(catalog, err,
					 "SELECT * FROM holds WHERE kind = ? AND key = ?", "is",
					 (int64_t)of->kind, of->key),
			  visit, context);
}

int bg_catalog_entries_after(struct bg_catalog *catalog, const struct bg_entry *after,
			     int64_t limit, bg_entry_visitor *visit, void *context,
			     struct bg_error *err)
{
	struct bg_entry start = after ? *after : (struct bg_entry){BG_ENTRY_BAN, "", ""};

	return visit_rows(bg_query_start(catalog, err,
					 "SELECT * FROM holds WHERE (kind, key, owner) > (?, ?, ?)"
					 " ORDER BY kind, key, owner LIMIT ?",
					 "issi", (int64_t)start.kind, start.key, start.owner,
					 limit),
			  visit, context);
}

int bg_catalog_expire_entries(struct bg_catalog *catalog, int64_t now, int64_t limit,
			      bg_entry_visitor *visit, void *context, struct bg_error *err)
{
	return visit_rows(
		bg_query_start(catalog, err,
			       "DELETE FROM holds WHERE (kind, key, owner) IN"
			       " (SELECT kind, key, owner FROM holds"
			       "  WHERE until < 9223372036854775807 AND until <= ? LIMIT ?)"
			       " RETURNING *",
			       "ii", now, limit),
		visit, context);
}
