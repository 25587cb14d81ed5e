/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "store/sqlite_read_only.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/paths.h"
#include "base/scope.h"
#include "store/sqlite_error.h"

static struct bg_path log_of(const char *path)
{
	struct bg_path log;

	snprintf(log.text, sizeof(log.text), "%s-wal", path);
	return log;
}

int bg_sqlite_check_writable(const char *path, struct bg_error *err)
{
	struct bg_path log = log_of(path);
	bg_autoclose int fd = -1;

	/* Opening and closing the database itself would drop this process's locks on it. */
	if (access(path, W_OK))
		return errno == ENOENT ? 0 : bg_fail_errno(err, "cannot write %s", path);
	fd = open(log.text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	return fd < 0 ? bg_fail_errno(err, "cannot write %s", log.text) : 0;
}

int bg_sqlite_open_read_only(const char *path, sqlite3 **db, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer uri = {0};
	struct stat log;

	bg_buffer_puts(&uri, "file:");
	for (const char *at = path; *at; at++)
		bg_buffer_printf(&uri, "%%%02X", (unsigned char)*at);
	/* An immutable database needs no log made for it, but ignores one that is there. */
	if (stat(log_of(path).text, &log) || !log.st_size)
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
