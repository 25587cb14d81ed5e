/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "store/query.h"

#include <stdarg.h>

#include "store/sqlite_error.h"
#include "store/sqlite_read_only.h"

int bg_catalog_fail(const struct bg_catalog *catalog, struct bg_error *err)
{
	if (catalog->is_read_only && sqlite3_errcode(catalog->db) == SQLITE_READONLY)
		return bg_sqlite_check_writable(catalog->path, err)
			       ?: bg_fail(err, -EROFS,
					  "%s has only just become writable: try again",
					  catalog->path);
	return bg_fail_sqlite(err, catalog->db, catalog->path);
}

static sqlite3_stmt *prepare(struct bg_catalog *catalog, const char *sql)
{
	size_t i = 0;

	while (catalog->prepared[i].sql && catalog->prepared[i].sql != sql)
		if (++i == BG_STATEMENTS_MAX)
			abort();
	if (!catalog->prepared[i].statement)
		sqlite3_prepare_v2(catalog->db, sql, -1, &catalog->prepared[i].statement, NULL);
	catalog->prepared[i].sql = sql;
	return catalog->prepared[i].statement;
}

struct bg_query bg_query_start(struct bg_catalog *catalog, struct bg_error *err, const char *sql,
			       const char *types, ...)
{
	struct bg_query query = {catalog, prepare(catalog, sql), 0, err};
	bool failed = !query.statement;
	va_list args;

	va_start(args, types);
	for (int i = 0; !failed && types[i]; i++)
		failed =
			types[i] == 's'
				? sqlite3_bind_text(query.statement, i + 1,
						    va_arg(args, const char *), -1, SQLITE_STATIC)
				: sqlite3_bind_int64(query.statement, i + 1, va_arg(args, int64_t));
	va_end(args);
	if (failed)
		query.rc = bg_catalog_fail(catalog, err);
	return query;
}

bool bg_query_next(struct bg_query *query)
{
	int step = query->rc ? SQLITE_DONE : sqlite3_step(query->statement);

	if (step != SQLITE_ROW && step != SQLITE_DONE)
		query->rc = bg_catalog_fail(query->catalog, query->err);
	return step == SQLITE_ROW;
}

int bg_query_finish(struct bg_query *query)
{
	if (sqlite3_reset(query->statement) && !query->rc)
		query->rc = bg_catalog_fail(query->catalog, query->err);
	return query->rc;
}

int bg_catalog_run_script(struct bg_catalog *catalog, const char *sql, struct bg_error *err)
{
	return sqlite3_exec(catalog->db, sql, NULL, NULL, NULL) ? bg_catalog_fail(catalog, err) : 0;
}
