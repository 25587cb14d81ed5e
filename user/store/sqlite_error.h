/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <sqlite3.h>

#include "base/error.h"
#include "base/paths.h"

/* Reports the last failure of a connection to `path`. Call it at once, since it may need errno. */
int bg_sqlite_error_set(sqlite3 *db, const char *path, struct bg_error *err);

#define bg_fail_sqlite(err, db, path) bg_negative(bg_sqlite_error_set(db, path, err))

/* Reads the whole database. -EBADMSG if it is damaged. */
int bg_sqlite_check(sqlite3 *db, const char *path, struct bg_error *err);
/* Fails with the cause if the database exists, and it or its log cannot be written. */
int bg_sqlite_check_writable(const char *path, struct bg_error *err);
struct bg_path bg_sqlite_log_path(const char *path);
