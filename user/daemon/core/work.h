/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Runs slow work off the event loop. */

#include <event2/event.h>

#include "base/error.h"

/*
 * Calls `run` on a new thread, and then `done` on the loop. After a failure it calls neither.
 * `run` may have ended before this returns, so the result must not be stored where `run` writes.
 */
int bg_work_start(struct event_base *loop, void (*run)(void *context), void (*done)(void *context),
		  void *context, struct bg_error *err);
