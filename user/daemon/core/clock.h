/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * The steady clock, in milliseconds, is what stored deadlines refer to. Within a boot it follows
 * the boot clock, so setting the date moves no deadline. Across a reboot it follows the date.
 */

#include <stdint.h>

int64_t bg_steady_ms(void);
/* The same moment in milliseconds since boot, which is what the kernel compares. At least 1. */
int64_t bg_steady_to_boot(int64_t steady);
