/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* `bloomgate doctor`: examines the kernel, the links and what else is on them, and changes nothing.
 */

#include "base/json.h"

/*
 * Adds objects with a `subject`, a `level` of "ok", "note" or "problem", a `text` and perhaps
 * `advice`. A running daemon knows best what was asked of it, so that is then left out.
 */
int bg_doctor_examine(bool is_running, json_t *findings, struct bg_error *err);
