/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Four-bit counters, two to a byte. A full one has lost count, so it stays full. */

#include <stdbool.h>
#include <stdint.h>

enum { BG_COUNTER_FULL = 15 };

static inline unsigned bg_counter_get(const uint8_t *counters, uint64_t index)
{
	return counters[index / 2] >> (index % 2 * 4) & BG_COUNTER_FULL;
}

static inline void bg_counter_add(uint8_t *counters, uint64_t index, unsigned amount)
{
	unsigned room = BG_COUNTER_FULL - bg_counter_get(counters, index);

	counters[index / 2] += (amount < room ? amount : room) << (index % 2 * 4);
}

/* True when the counter is zero afterwards. */
static inline bool bg_counter_decrement(uint8_t *counters, uint64_t index)
{
	unsigned value = bg_counter_get(counters, index);

	counters[index / 2] -= (value && value != BG_COUNTER_FULL) << (index % 2 * 4);
	return value <= 1;
}
