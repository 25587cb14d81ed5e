/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The reader fails with an error of its own before the kernel has to kill it, or the daemon. */

#include <stdint.h>

#include "base/error.h"

struct bg_memory_limit {
	uint64_t bytes;
	/* For messages, such as "half of the machine's memory". */
	const char *origin;
};

/* Lets this process allocate half of the machine's memory, or of its cgroup's if that is less. */
int bg_memory_limit_apply(struct bg_memory_limit *limit, struct bg_error *err);
