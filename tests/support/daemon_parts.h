/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Parts of the daemon, on a state directory of their own. Failures end the test. */

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/clock.h"
#include "daemon/lists/queue.h"

/* A core on an empty directory, with that text as its configuration. It lives until the exit. */
struct bg_core *bg_test_core(const char *configuration);
/* Stops the core, and makes another on the same directory. */
struct bg_core *bg_test_restart(struct bg_core *core);
/* While this is on, the catalog refuses every write. */
void bg_test_refuse_writes(struct bg_core *core, bool refuse);

/* Runs the loop until the condition holds. */
#define bg_test_run_until(core, condition)                            \
	for (int64_t give_up_at = bg_boot_ms() + 30000; !(condition); \
	     event_base_loop((core)->loop.base, EVLOOP_ONCE))         \
	assert_true(bg_boot_ms() < give_up_at)

struct bg_test_parts {
	struct bg_core *core;
	struct bg_active *active;
	struct bg_attacher *attacher;
	struct bg_changes *changes;
};

/* The real maps, in a new network namespace and attached to nothing. Skips the test without root.
 */
struct bg_test_parts bg_test_parts(struct bg_core *core);

/* Adds an update that gives the list these rules, which are lines of a plain list. */
struct bg_update *bg_test_add_rules(struct bg_change *change, const char *name, const char *rules);
/* Submits the change, waits for it, and returns its result. It sets `done`, and leaves `context`.
 */
int bg_test_change(const struct bg_test_parts *parts, struct bg_change *change,
		   struct bg_error *err);
