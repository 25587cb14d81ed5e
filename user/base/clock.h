/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t bg_clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* The clock that the BPF program reads. It never jumps, and it counts suspend. */
static inline int64_t bg_boot_ms(void)
{
	return bg_clock_ns(CLOCK_BOOTTIME) / 1000000;
}

static inline int64_t bg_wall_ms(void)
{
	return bg_clock_ns(CLOCK_REALTIME) / 1000000;
}
