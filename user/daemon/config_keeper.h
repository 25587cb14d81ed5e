/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Keeps a good configuration in force, whatever becomes of the file. */

#include "daemon/daemon.h"

/* `path` is as for bg_config_read(). A bad file fails only if there is no state to enforce. */
int bg_config_load(struct bg_daemon *daemon, const char *path, struct bg_error *err);
/* Once the catalog is open: if the file was bad, puts the last good one in its place. */
int bg_config_recover(struct bg_daemon *daemon, struct bg_error *err);
void bg_config_reload(struct bg_daemon *daemon);
/* Once a second: stores the configuration in force, if that is still to do. */
void bg_config_keep(struct bg_daemon *daemon);
