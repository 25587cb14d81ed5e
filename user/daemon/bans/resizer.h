/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Grows and shrinks one table of the overlay in the background. */

#include "daemon/core/loop.h"
#include "kernel/overlay.h"

struct bg_resizer {
	struct bg_loop *loop;
	struct bg_overlay *overlay;
	/* After each resize. `rc` and `err` say how it went. */
	void (*done)(struct bg_resizer *resizer);
	void *context;

	bool is_busy;
	int rc;
	struct bg_error err;
	struct bg_overlay_resize *resize;
	struct bg_task step;
};

/* The room that bulk edits leave, so that small ones go on while the table grows. */
size_t bg_resizer_spare(const struct bg_resizer *resizer);
/* Does nothing while a resize is under way. `done` is never called from within this. */
void bg_resizer_start(struct bg_resizer *resizer, size_t capacity);
