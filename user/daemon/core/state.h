/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The state directory: its lock, its catalog, and whether it can be written. */

#include "daemon/core/core.h"

bool bg_state_exists(void);
uint64_t bg_state_instance(void);
/* The lock lasts as long as the process. */
int bg_state_lock(struct bg_error *err);
/* Makes what is missing. A disk that is full or read-only is no failure. */
int bg_state_open(struct bg_catalog **catalog, struct bg_error *err);
/* For a command that runs while the daemon is down. It makes nothing. */
int bg_state_open_existing(struct bg_catalog **catalog, json_t **records, struct bg_error *err);
/* Makes the part that notices that the disk cannot be written, and that it can again. */
int bg_disk_watch_new(struct bg_core *core, struct bg_error *err);
