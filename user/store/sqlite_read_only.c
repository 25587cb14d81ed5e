/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "store/sqlite_read_only.h"

#include <sys/stat.h>

#include "base/buffer.h"
#include "store/sqlite_error.h"

int bg_sqlite_open_read_only(const char *path, sqlite3 **db, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer uri = {0};
	struct stat log;

	bg_buffer_puts(&uri, "file:");
	for (const char *at = path; *at; at++)
		bg_buffer_printf(&uri, "%%%02X", (unsigned char)*at);
	/* An immutable database needs no log made for it, but ignores one that is there. */
	if (stat(bg_sqlite_log_path(path).text, &log) || !log.st_size)
		bg_buffer_puts(&uri, "?immutable=1");
	if (uri.failed)
		return bg_fail_memory(err);
	/* The exclusive mode keeps the log's index in memory, and unix-none lets a reader have it.
	 */
	if (sqlite3_open_v2(bg_buffer_string(&uri), db,
			    SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX,
			    "unix-none") ||
	    sqlite3_db_config(*db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL) ||
	    sqlite3_exec(*db, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL))
		return bg_fail_sqlite(err, *db, path);
	return 0;
}
