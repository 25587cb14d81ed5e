/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Sixteen bytes at a time. A test gives 0xff in each lane where it holds. */

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef unsigned char bg_bytes16 __attribute__((vector_size(16)));

static inline bg_bytes16 bg_bytes16_at(const char *at)
{
	bg_bytes16 bytes;

	memcpy(&bytes, at, sizeof(bytes));
	return bytes;
}

static inline bg_bytes16 bg_bytes16_first(size_t count)
{
	const bg_bytes16 lanes = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

	return (bg_bytes16)(lanes < (unsigned char)(count < 16 ? count : 16));
}

static inline bool bg_bytes16_any(bg_bytes16 bytes)
{
	uint64_t halves[2];

	memcpy(halves, &bytes, sizeof(halves));
	return halves[0] | halves[1];
}

/* Bytes that a canonical name cannot hold, given the byte after each. */
static inline bg_bytes16 bg_bytes16_break_name(bg_bytes16 bytes, bg_bytes16 next)
{
	return (bg_bytes16)(((bytes - 'a' > 25) & (bytes - '0' > 9) & (bytes != '-') &
			     (bytes != '.') & (bytes != '_')) |
			    ((bytes == '.') & (next == '.')));
}
