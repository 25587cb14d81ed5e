/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The halves of `verify`. Each adds texts to a JSON array of problems. */

#include "daemon/enforce/active.h"

enum { BG_PROBLEMS_MAX = 20 };

#define bg_add_problem(problems, ...)                                                   \
	do {                                                                            \
		struct bg_error problem;                                                \
		bg_error_set(&problem, __VA_ARGS__);                                    \
		if (json_array_size(problems) < BG_PROBLEMS_MAX)                        \
			json_array_append_new(problems, bg_json_text(problem.message)); \
	} while (0)

/*
 * Builds the active version again from the store, and compares it with the kernel's image. Another
 * thread uses `problems` until `done` is called on the loop, which may be at once.
 */
void bg_verify_image(const struct bg_active *active, json_t *problems,
		     void (*done)(uint64_t version, void *context), void *context);
