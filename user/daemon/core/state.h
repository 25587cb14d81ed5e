/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The state directory: its lock, its catalog, and whether it can be written. */

#include "daemon/daemon.h"

bool bg_state_exists(void);
/* Also names the instance. The lock lasts as long as the process. */
int bg_state_lock(struct bg_daemon *daemon, struct bg_error *err);
/* A disk that is full or read-only is no failure. */
int bg_state_open(struct bg_daemon *daemon, struct bg_error *err);
/* Once a second: notices that the disk cannot be written, and that it can again. */
void bg_state_watch(struct bg_daemon *daemon);
