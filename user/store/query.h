/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Statements on the catalog. For use within store/. */

#include <sqlite3.h>

#include "store/catalog.h"

enum { BG_STATEMENTS_MAX = 48 };

struct bg_catalog {
	sqlite3 *db;
	char *path;
	bool is_read_only;
	int format;
	/*
	 * NULL, or a database in memory with the entries that the disk has refused. Each of its
	 * rows replaces that on the disk, and an `until` of 0 deletes it.
	 */
	struct bg_catalog *unstored;
	/* Where the open transaction puts edits of entries. */
	enum bg_entry_storage storage;
	/* The connection commits without a sync, and has done so since the last one. */
	bool skips_sync, is_sync_owed;
	struct {
		const char *sql;
		sqlite3_stmt *statement;
	} prepared[BG_STATEMENTS_MAX];
};

struct bg_query {
	struct bg_catalog *catalog;
	sqlite3_stmt *statement;
	/* The first failure. */
	int rc;
	struct bg_error *err;
};

/*
 * `sql` is a literal, and is prepared once. `types` has a letter for each parameter: 's' for a
 * string or NULL, and 'i' for an int64_t.
 */
struct bg_query bg_query_start(struct bg_catalog *catalog, struct bg_error *err, const char *sql,
			       const char *types, ...);
/* False at the end or on failure. */
bool bg_query_next(struct bg_query *query);
/* Returns the first failure, the caller's own in `rc` included. */
int bg_query_finish(struct bg_query *query);

static inline int bg_query_run(struct bg_query query)
{
	while (bg_query_next(&query))
		;
	return bg_query_finish(&query);
}

#define bg_execute(catalog, err, ...) bg_query_run(bg_query_start(catalog, err, __VA_ARGS__))

static inline const char *bg_query_text(const struct bg_query *query, int column)
{
	return (const char *)sqlite3_column_text(query->statement, column) ?: "";
}

static inline int64_t bg_query_integer(const struct bg_query *query, int column)
{
	return sqlite3_column_int64(query->statement, column);
}

/* An empty one, which has only the table of entries. */
int bg_catalog_open_in_memory(struct bg_catalog **catalog, struct bg_error *err);

/* Describes the last failure of the connection. */
int bg_catalog_fail(const struct bg_catalog *catalog, struct bg_error *err);
int bg_catalog_run_script(struct bg_catalog *catalog, const char *sql, struct bg_error *err);
/* Adds the records as they are stored, before any migration. */
int bg_catalog_read_stored_records(struct bg_catalog *catalog, json_t *records,
				   struct bg_error *err);
