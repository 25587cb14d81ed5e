/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* A pause turns every drop into a flag. The kernel ends it by itself. */

#include "daemon/enforce/active.h"

struct bg_pause;

int bg_pause_new(struct bg_pause **pause, struct bg_core *core, struct bg_active *active,
		 struct bg_error *err);
/* Zero ends it. */
void bg_pause_set(struct bg_pause *pause, int64_t milliseconds);
/* Rounded up. */
int64_t bg_pause_seconds_left(const struct bg_pause *pause);
