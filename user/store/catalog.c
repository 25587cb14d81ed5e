/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdarg.h>
#include <sys/stat.h>

#include "store/query.h"
#include "store/sqlite_error.h"
#include "store/sqlite_read_only.h"

enum { APPLICATION_ID = 0x626c6774, CATALOG_FORMAT = 1, STATEMENTS_MAX = 48 };

static const char schema[] =
	"CREATE TABLE records (section TEXT, key TEXT, value TEXT NOT NULL,"
	" PRIMARY KEY (section, key)) WITHOUT ROWID;"
	"CREATE TABLE versions (number INTEGER PRIMARY KEY, created_at INTEGER NOT NULL,"
	" summary TEXT NOT NULL);"
	"CREATE TABLE lists (version INTEGER, name TEXT, id INTEGER NOT NULL, digest TEXT NOT NULL,"
	" action TEXT NOT NULL, direction TEXT NOT NULL, silent INTEGER NOT NULL,"
	" as_is INTEGER NOT NULL, origin TEXT NOT NULL, rules INTEGER NOT NULL,"
	" changed_at INTEGER NOT NULL, PRIMARY KEY (version, name)) WITHOUT ROWID;"
	"CREATE TABLE holds (kind INTEGER, key TEXT, owner TEXT, until INTEGER NOT NULL,"
	" PRIMARY KEY (kind, key, owner)) WITHOUT ROWID;"
	"CREATE INDEX ending_holds ON holds (until) WHERE until < 9223372036854775807;";

struct bg_catalog {
	sqlite3 *db;
	char *path;
	bool is_read_only;
	struct {
		const char *sql;
		sqlite3_stmt *statement;
	} prepared[STATEMENTS_MAX];
};

static int fail(const struct bg_catalog *catalog, struct bg_error *err)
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
		if (++i == STATEMENTS_MAX)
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
		query.rc = fail(catalog, err);
	return query;
}

bool bg_query_next(struct bg_query *query)
{
	int step = query->rc ? SQLITE_DONE : sqlite3_step(query->statement);

	if (step != SQLITE_ROW && step != SQLITE_DONE)
		query->rc = fail(query->catalog, query->err);
	return step == SQLITE_ROW;
}

int bg_query_finish(struct bg_query *query)
{
	if (sqlite3_reset(query->statement) && !query->rc)
		query->rc = fail(query->catalog, query->err);
	return query->rc;
}

int bg_catalog_changes(const struct bg_catalog *catalog)
{
	return sqlite3_changes(catalog->db);
}

static int run_script(struct bg_catalog *catalog, const char *sql, struct bg_error *err)
{
	return sqlite3_exec(catalog->db, sql, NULL, NULL, NULL) ? fail(catalog, err) : 0;
}

int bg_catalog_begin(struct bg_catalog *catalog, struct bg_error *err)
{
	return bg_execute(catalog, err, "BEGIN IMMEDIATE", "");
}

int bg_catalog_end(struct bg_catalog *catalog, int rc, struct bg_error *err)
{
	if (!rc)
		rc = bg_execute(catalog, err, "COMMIT", "");
	if (!sqlite3_get_autocommit(catalog->db))
		sqlite3_exec(catalog->db, "ROLLBACK", NULL, NULL, NULL);
	return rc;
}

static int create_schema(struct bg_catalog *catalog, struct bg_error *err)
{
	char stamp[96];

	snprintf(stamp, sizeof(stamp), "PRAGMA application_id = %d; PRAGMA user_version = %d",
		 APPLICATION_ID, CATALOG_FORMAT);
	return bg_catalog_end(catalog,
			      bg_catalog_begin(catalog, err) ?: run_script(catalog, schema, err)
							     ?: run_script(catalog, stamp, err),
			      err);
}

static int check_format(struct bg_catalog *catalog, bool may_create, struct bg_error *err)
{
	struct bg_query query = bg_query_start(
		catalog, err, "SELECT * FROM pragma_application_id, pragma_user_version", "");
	int64_t format = 0;

	if (bg_query_next(&query)) {
		format = bg_query_integer(&query, 1);
		if (format && bg_query_integer(&query, 0) != APPLICATION_ID)
			query.rc = bg_fail(err, -EBADMSG, "%s is not a bloomgate catalog",
					   catalog->path);
	}
	if (bg_query_finish(&query))
		return query.rc;
	if (format > CATALOG_FORMAT)
		return bg_fail(err, -EPROTO, "%s has format %lld, which needs a later bloomgate",
			       catalog->path, (long long)format);
	if (!format && !may_create)
		return bg_fail(err, -EBADMSG, "%s is damaged: it is empty", catalog->path);
	return format ? bg_sqlite_check(catalog->db, catalog->path, err)
		      : create_schema(catalog, err);
}

static int connect_for_writing(struct bg_catalog *catalog, bool may_create, struct bg_error *err)
{
	/* With an exclusive lock the log needs no shared memory, which a full disk could not back.
	 */
	static const char exclusive[] = "PRAGMA locking_mode = EXCLUSIVE";
	static const char settings[] =
		"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
		"PRAGMA journal_size_limit = 4194304; PRAGMA cache_size = -16384;"
		"PRAGMA temp_store = MEMORY";
	int flags =
		SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | (may_create ? SQLITE_OPEN_CREATE : 0);
	struct stat file;
	bool is_new = may_create && (stat(catalog->path, &file) || !file.st_size);

	if (sqlite3_open_v2(catalog->path, &catalog->db, flags, NULL))
		return fail(catalog, err);
	/* Setting auto_vacuum is a write, which a start on a full disk has no room for. */
	return run_script(catalog, exclusive, err)
		       ?: (is_new ? run_script(catalog, "PRAGMA auto_vacuum = FULL", err) : 0)
		       ?: run_script(catalog, settings, err);
}

static int connect_to_file(struct bg_catalog *catalog, bool may_create, struct bg_error *err)
{
	return (catalog->is_read_only ? bg_sqlite_open_read_only(catalog->path, &catalog->db, err)
				      : connect_for_writing(catalog, may_create, err))
		       ?: check_format(catalog, may_create, err);
}

static void disconnect(struct bg_catalog *catalog)
{
	for (size_t i = 0; i < STATEMENTS_MAX; i++)
		sqlite3_finalize(bg_move(&catalog->prepared[i].statement));
	sqlite3_close(bg_move(&catalog->db));
}

int bg_catalog_open(struct bg_catalog **catalog, const char *path, bool may_create,
		    struct bg_error *err)
{
	struct bg_catalog *opened = calloc(1, sizeof(*opened));
	int rc;

	if (!opened)
		return bg_fail_memory(err);
	opened->path = strdup(path);
	opened->is_read_only = bg_sqlite_check_writable(path, err);
	rc = opened->path ? connect_to_file(opened, may_create, err) : bg_fail_memory(err);
	if (rc)
		bg_catalog_close(opened);
	else
		*catalog = opened;
	return rc;
}

int bg_catalog_make_writable(struct bg_catalog *catalog, struct bg_error *err)
{
	struct bg_error ignored;
	int rc = bg_sqlite_check_writable(catalog->path, err);

	if (rc || !catalog->is_read_only)
		return rc;
	disconnect(catalog);
	catalog->is_read_only = false;
	rc = connect_to_file(catalog, false, err);
	if (rc) {
		disconnect(catalog);
		catalog->is_read_only = true;
		connect_to_file(catalog, false, &ignored);
	}
	return rc;
}

void bg_catalog_close(struct bg_catalog *catalog)
{
	if (!catalog)
		return;
	disconnect(catalog);
	free(catalog->path);
	free(catalog);
}
