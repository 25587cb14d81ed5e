/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* For the doctor's own files. */

#include "daemon/enforce/interfaces.h"

enum bg_finding_level { BG_FINDING_OK, BG_FINDING_NOTE, BG_FINDING_PROBLEM };

/* `advice` may be NULL. */
void bg_doctor_find(json_t *findings, const char *subject, enum bg_finding_level level,
		    const char *advice, const char *format, ...) bg_printf(5, 6);
int bg_doctor_examine_links(const struct bg_interfaces *interfaces, bool is_running,
			    json_t *findings, struct bg_error *err);
