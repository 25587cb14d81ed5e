/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Reading a database, with the commits that are still in its log, where nothing can be written. */

#include <sqlite3.h>

#include "base/error.h"

/* It takes no locks, so there must be no writer. Close `*db` after a failure too. */
int bg_sqlite_open_read_only(const char *path, sqlite3 **db, struct bg_error *err);
