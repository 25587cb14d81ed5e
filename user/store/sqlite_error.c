/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "store/sqlite_error.h"

#include <string.h>

int bg_sqlite_error_set(sqlite3 *db, const char *path, struct bg_error *err)
{
	/* SQLite does not keep the errno of a failed commit. */
	int cause = sqlite3_system_errno(db) ?: errno, code = sqlite3_errcode(db);

	if (code == SQLITE_NOMEM)
		return bg_fail_memory(err);
	if (code == SQLITE_FULL)
		return bg_fail(err, -ENOSPC, "cannot write %s: %s", path, strerror(ENOSPC));
	if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
		return bg_fail(err, -EBADMSG, "%s is damaged: %s", path, sqlite3_errmsg(db));
	if (cause && (code == SQLITE_IOERR || code == SQLITE_CANTOPEN))
		return bg_fail(err, -cause, "%s: %s", path, strerror(cause));
	return bg_fail(err, -EIO, "%s: %s", path, sqlite3_errmsg(db));
}
