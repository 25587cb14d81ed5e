/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* `bloomgate doctor`: examines the kernel, the links and what else is on them, and changes nothing.
 */

#include "daemon/daemon.h"

/*
 * Adds objects with a `subject`, a `level` of "ok", "note" or "problem", a `text` and perhaps
 * `advice`. A running daemon knows best what was asked of it, so that is then left out.
 */
int bg_doctor_examine(struct bg_daemon *daemon, bool is_running, json_t *findings,
		      struct bg_error *err);

/* For the doctor's own files. */

enum bg_finding_level { BG_FINDING_OK, BG_FINDING_NOTE, BG_FINDING_PROBLEM };

/* `advice` may be NULL. */
void bg_doctor_find(json_t *findings, const char *subject, enum bg_finding_level level,
		    const char *advice, const char *format, ...) bg_printf(5, 6);
int bg_doctor_examine_links(const struct bg_daemon *daemon, bool is_running, json_t *findings,
			    struct bg_error *err);
