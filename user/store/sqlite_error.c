/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "store/sqlite_error.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"

struct bg_path bg_sqlite_log_path(const char *path)
{
	struct bg_path log;

	snprintf(log.text, sizeof(log.text), "%s-wal", path);
	return log;
}

int bg_sqlite_check_writable(const char *path, struct bg_error *err)
{
	struct bg_path log = bg_sqlite_log_path(path);
	bg_autoclose int fd = -1;

	/* Opening and closing the database itself would drop this process's locks on it. */
	if (access(path, W_OK))
		return errno == ENOENT ? 0 : bg_fail_errno(err, "cannot write %s", path);
	fd = open(log.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	return fd < 0 ? bg_fail_errno(err, "cannot write %s", log.text) : 0;
}

int bg_sqlite_error_set(sqlite3 *db, const char *path, struct bg_error *err)
{
	/* SQLite does not keep the errno of a failed commit. */
	int cause = sqlite3_system_errno(db) ?: errno, code = sqlite3_errcode(db);

	if (code == SQLITE_NOMEM)
		return bg_fail_memory(err);
	if (code == SQLITE_FULL)
		return bg_fail(err, -ENOSPC, "cannot write %s: %s", path, strerror(ENOSPC));
	if (code == SQLITE_READONLY)
		return bg_sqlite_check_writable(path, err)
			       ?: bg_fail(err, -EROFS,
					  "%s was read-only when it was opened: restart bloomgated",
					  path);
	if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
		return bg_fail(err, -EBADMSG, "%s is damaged: %s", path, sqlite3_errmsg(db));
	if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
		return bg_fail(err, -cause, "%s: %s", path, strerror(cause));
	return bg_fail(err, -EIO, "%s: %s", path, sqlite3_errmsg(db));
}

int bg_sqlite_check(sqlite3 *db, const char *path, struct bg_error *err)
{
	sqlite3_stmt *row = NULL;
	const char *finding;
	int rc = 0;

	if (sqlite3_prepare_v2(db, "PRAGMA quick_check(1)", -1, &row, NULL) ||
	    sqlite3_step(row) != SQLITE_ROW ||
	    !(finding = (const char *)sqlite3_column_text(row, 0)))
		rc = bg_fail_sqlite(err, db, path);
	else if (strcmp(finding, "ok") != 0)
		rc = bg_fail(err, -EBADMSG, "%s is damaged: %s", path,
			     bg_quote_string(finding).text);
	sqlite3_finalize(row);
	return rc;
}
