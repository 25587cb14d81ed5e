/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "set/database.h"

#include "base/array.h"
#include "base/scope.h"
#include "filter/hash.h"
#include "store/sqlite_error.h"
#include "store/sqlite_read_only.h"

#define FORMAT_VERSION 1
#define TEXT_OF(number) #number
#define SET_VERSION(number) "PRAGMA user_version = " TEXT_OF(number) ";"

#define SCHEMA                                                                                   \
	"CREATE TABLE settings (id INTEGER PRIMARY KEY, kind TEXT, capacity, rate, approximate," \
	"  group_name TEXT, seed, count, filter_id);"                                            \
	"CREATE TABLE keys (key BLOB PRIMARY KEY) WITHOUT ROWID;"                                \
	"CREATE TABLE journal (id INTEGER PRIMARY KEY, present, keys BLOB, checksum);"

/* secure_delete wipes deleted keys, and the digests in the journal of an approximate set. */
#define CONNECTION_SETUP                                                                     \
	"PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;" \
	"PRAGMA secure_delete = ON; PRAGMA cache_size = -16384;"

#define bg_autostatement bg_scoped(finalize)
#define bg_autoconnection bg_scoped(disconnect)

struct bg_set_database {
	sqlite3 *writer, *reader;
	sqlite3_stmt *append, *lookup;
};

static void finalize(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
}

static void disconnect(sqlite3 **connection)
{
	sqlite3_close_v2(*connection);
}

static const char *path_of(sqlite3 *connection)
{
	return sqlite3_db_filename(connection, "main");
}

static int failure(sqlite3 *connection, struct bg_error *err)
{
	return bg_fail_sqlite(err, connection, path_of(connection));
}

static int execute(sqlite3 *connection, const char *sql, struct bg_error *err)
{
	return sqlite3_exec(connection, sql, NULL, NULL, NULL) ? failure(connection, err) : 0;
}

static int prepare(sqlite3 *connection, const char *sql, sqlite3_stmt **statement,
		   struct bg_error *err)
{
	return sqlite3_prepare_v2(connection, sql, -1, statement, NULL) ? failure(connection, err)
									: 0;
}

/* Returns 1 at a row, 0 at the end, or an error. */
static int step(sqlite3_stmt *statement, struct bg_error *err)
{
	int code = sqlite3_step(statement);

	if (code != SQLITE_ROW && code != SQLITE_DONE)
		return failure(sqlite3_db_handle(statement), err);
	return code == SQLITE_ROW;
}

/* One step with a blob as the first parameter, after which the statement can be used again. */
static int run_with(sqlite3_stmt *statement, struct bg_filter_key blob, struct bg_error *err)
{
	int result = sqlite3_bind_blob64(statement, 1, blob.data ?: "", blob.length, SQLITE_STATIC)
			     ? failure(sqlite3_db_handle(statement), err)
			     : step(statement, err);

	sqlite3_reset(statement);
	return result;
}

static struct bg_filter_key column_blob(sqlite3_stmt *statement, int column)
{
	const void *data = sqlite3_column_blob(statement, column);

	return (struct bg_filter_key){data ?: "", sqlite3_column_bytes(statement, column)};
}

static const char *column_text(sqlite3_stmt *statement, int column)
{
	return (const char *)sqlite3_column_text(statement, column) ?: "";
}

/* The unix-excl layer keeps the index of the log in memory, so a set opens on a full disk. */
static int connect_to(const char *path, int flags, sqlite3 **connection, struct bg_error *err)
{
	if (sqlite3_open_v2(path, connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | flags,
			    "unix-excl"))
		return bg_fail_sqlite(err, *connection, path);
	return 0;
}

static int write_settings(sqlite3 *connection, const struct bg_set_settings *settings,
			  struct bg_error *err)
{
	bg_autostatement sqlite3_stmt *statement = NULL;
	int result = prepare(connection, "REPLACE INTO settings VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?)",
			     &statement, err);

	if (result)
		return result;
	sqlite3_bind_text(statement, 1, bg_filter_kind_name(settings->options.kind), -1, NULL);
	sqlite3_bind_int64(statement, 2, settings->options.keys);
	sqlite3_bind_double(statement, 3, settings->options.rate);
	sqlite3_bind_int(statement, 4, settings->options.approximate);
	sqlite3_bind_text(statement, 5, settings->options.group, -1, NULL);
	sqlite3_bind_int64(statement, 6, settings->seed);
	sqlite3_bind_int64(statement, 7, settings->count);
	sqlite3_bind_int64(statement, 8, settings->filter_id);
	return step(statement, err);
}

static int read_settings(sqlite3 *connection, const char *path, struct bg_set_settings *settings,
			 struct bg_error *err)
{
	bg_autostatement sqlite3_stmt *version = NULL;
	bg_autostatement sqlite3_stmt *row = NULL;
	int result =
		prepare(connection, "PRAGMA user_version", &version, err) ?: step(version, err);

	if (result < 0)
		return result;
	if (sqlite3_column_int(version, 0) != FORMAT_VERSION)
		return bg_fail(err,
			       sqlite3_column_int(version, 0) > FORMAT_VERSION ? -EPROTO : -EBADMSG,
			       "%s: format version %d is not supported", path,
			       sqlite3_column_int(version, 0));
	result = prepare(connection, "SELECT * FROM settings", &row, err) ?: step(row, err);
	if (result < 0)
		return result;
	if (!result || bg_filter_kind_parse(column_text(row, 1), &settings->options.kind))
		return bg_fail(err, -EBADMSG, "%s: the settings are damaged", path);
	settings->options.keys = sqlite3_column_int64(row, 2);
	settings->options.rate = sqlite3_column_double(row, 3);
	settings->options.approximate = sqlite3_column_int(row, 4);
	bg_copy_string(settings->options.group, column_text(row, 5));
	settings->seed = sqlite3_column_int64(row, 6);
	settings->count = sqlite3_column_int64(row, 7);
	settings->filter_id = sqlite3_column_int64(row, 8);
	return 0;
}

int bg_set_database_create(const char *path, const struct bg_set_settings *settings,
			   struct bg_error *err)
{
	bg_autoconnection sqlite3 *connection = NULL;

	/* The switch to a log comes last, so that the one file is complete. */
	return connect_to(path, SQLITE_OPEN_CREATE, &connection, err)
		       ?: execute(connection, "BEGIN;" SET_VERSION(FORMAT_VERSION) SCHEMA, err)
		       ?: write_settings(connection, settings, err)
		       ?: execute(connection, "COMMIT;" CONNECTION_SETUP, err);
}

static int connect_to_existing(const char *path, bool read_only, sqlite3 **connection,
			       struct bg_error *err)
{
	return read_only ? bg_sqlite_open_read_only(path, connection, err)
			 : connect_to(path, 0, connection, err);
}

int bg_set_database_open(struct bg_set_database **database, const char *path,
			 struct bg_set_settings *settings, struct bg_error *err)
{
	struct bg_set_database *opened = calloc(1, sizeof(*opened));
	bool read_only = bg_sqlite_check_writable(path, err);
	int result;

	if (!opened)
		return bg_fail_memory(err);
	result = connect_to_existing(path, read_only, &opened->writer, err)
			 ?: read_settings(opened->writer, path, settings, err)
			 ?: execute(opened->writer, CONNECTION_SETUP, err)
			 ?: prepare(opened->writer,
				    "INSERT INTO journal (keys, present, checksum) VALUES (?, ?, ?)",
				    &opened->append, err)
			 ?: connect_to_existing(path, read_only, &opened->reader, err)
			 ?: execute(opened->reader, CONNECTION_SETUP, err)
			 ?: prepare(opened->reader, "SELECT 1 FROM keys WHERE key = ?",
				    &opened->lookup, err);
	if (result)
		bg_set_database_close(opened);
	else
		*database = opened;
	return result;
}

void bg_set_database_close(struct bg_set_database *database)
{
	if (!database)
		return;
	finalize(&database->lookup);
	finalize(&database->append);
	disconnect(&database->reader);
	disconnect(&database->writer);
	free(database);
}

int bg_set_database_verify(struct bg_set_database *database, struct bg_error *err)
{
	return bg_sqlite_check(database->writer, path_of(database->writer), err);
}

int bg_set_database_copy(struct bg_set_database *database, const char *path, struct bg_error *err)
{
	bg_autoconnection sqlite3 *copy = NULL;
	int result = connect_to(path, SQLITE_OPEN_CREATE, &copy, err);
	sqlite3_backup *backup;
	bool complete;

	if (result)
		return result;
	backup = sqlite3_backup_init(copy, "main", database->writer, "main");
	complete = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
	return sqlite3_backup_finish(backup) || !complete ? failure(copy, err) : 0;
}

int bg_set_database_has(struct bg_set_database *database, struct bg_filter_key key,
			struct bg_error *err)
{
	if (sqlite3_get_autocommit(database->reader) && execute(database->reader, "BEGIN", err))
		return -EIO;
	return run_with(database->lookup, key, err);
}

static void abandon_transaction(sqlite3 *connection)
{
	if (!sqlite3_get_autocommit(connection))
		sqlite3_exec(connection, "ROLLBACK", NULL, NULL, NULL);
}

void bg_set_database_end_lookups(struct bg_set_database *database)
{
	abandon_transaction(database->reader);
}

/* A row of the journal has each key after its length, which is 32 bits and little-endian. */
int bg_set_database_append(struct bg_set_database *database, const struct bg_filter_key *keys,
			   size_t count, bool present, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer row = {0};

	for (size_t i = 0; i < count; i++) {
		bg_buffer_append(&row, &(uint32_t){htole32(keys[i].length)}, sizeof(uint32_t));
		bg_buffer_append(&row, keys[i].data, keys[i].length);
	}
	if (row.failed)
		return bg_fail_memory(err);
	sqlite3_bind_int(database->append, 2, present);
	sqlite3_bind_int64(database->append, 3,
			   XXH3_64bits_withSeed(row.data, row.length, present));
	return run_with(database->append, (struct bg_filter_key){row.data, row.length}, err);
}

static int visit_journal_row(sqlite3_stmt *row, bg_key_visitor *visit, void *context,
			     struct bg_error *err)
{
	bg_autoarray bg_array(struct bg_filter_key) keys = {0};
	struct bg_filter_key left = column_blob(row, 0);
	bool present = sqlite3_column_int(row, 1);
	bool intact = XXH3_64bits_withSeed(left.data, left.length, present) ==
		      (uint64_t)sqlite3_column_int64(row, 2);
	uint32_t length;

	while (intact && left.length >= sizeof(length)) {
		const char *key = (const char *)left.data + sizeof(length);

		memcpy(&length, left.data, sizeof(length));
		length = le32toh(length);
		if (length > left.length - sizeof(length))
			break;
		if (!bg_array_push(&keys, (struct bg_filter_key){key, length}))
			return bg_fail_memory(err);
		left = (struct bg_filter_key){key + length, left.length - sizeof(length) - length};
	}
	if (!intact || left.length)
		return bg_fail(err, -EBADMSG, "%s: the journal is damaged",
			       path_of(sqlite3_db_handle(row)));
	return visit(context, keys.items, keys.count, present, err);
}

int bg_set_database_walk_journal(struct bg_set_database *database, bg_key_visitor *visit,
				 void *context, struct bg_error *err)
{
	bg_autostatement sqlite3_stmt *row = NULL;
	int result = prepare(database->writer,
			     "SELECT keys, present, checksum FROM journal ORDER BY id", &row, err);

	while (!result && (result = step(row, err)) > 0)
		result = visit_journal_row(row, visit, context, err);
	return result;
}

int bg_set_database_walk_keys(struct bg_set_database *database, bg_key_visitor *visit,
			      void *context, struct bg_error *err)
{
	bg_autostatement sqlite3_stmt *row = NULL;
	int result = prepare(database->writer, "SELECT key FROM keys", &row, err);

	while (!result && (result = step(row, err)) > 0) {
		struct bg_filter_key key = column_blob(row, 0);

		result = visit(context, &key, 1, true, err);
	}
	return result;
}

static int write_changes(sqlite3 *connection, const struct bg_changes *changes,
			 struct bg_error *err)
{
	bg_autofree struct bg_ordered_key *sorted = bg_changes_sort(changes);
	bg_autostatement sqlite3_stmt *insertion = NULL;
	bg_autostatement sqlite3_stmt *deletion = NULL;
	int result;

	if (!sorted)
		return bg_fail_memory(err);
	result = prepare(connection, "INSERT OR IGNORE INTO keys VALUES (?)", &insertion, err)
			 ?: prepare(connection, "DELETE FROM keys WHERE key = ?", &deletion, err);
	for (size_t i = 0; i < changes->count && !result; i++) {
		__builtin_prefetch(sorted[i + 1].data);
		result = run_with(sorted[i].tag ? insertion : deletion, bg_plain_key(sorted[i]),
				  err);
	}
	return result;
}

int bg_set_database_fold(struct bg_set_database *database, const struct bg_changes *changes,
			 const struct bg_set_settings *settings, struct bg_error *err)
{
	sqlite3 *writer = database->writer;
	int result = execute(writer, "BEGIN IMMEDIATE; DELETE FROM journal", err)
			     ?: write_changes(writer, changes, err)
			     ?: write_settings(writer, settings, err)
			     ?: execute(writer, "COMMIT", err);

	abandon_transaction(writer);
	/* The log gives its space back, after a failure too. */
	sqlite3_wal_checkpoint_v2(writer, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
	sqlite3_db_release_memory(writer);
	return result;
}
