/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Radix sorts that also drop repeats. */

#include <stdint.h>

#include "base/array.h"
#include "base/buffer.h"

struct bg_sorted_string {
	/* The sort's window on eight bytes. It stays at the start if no string is longer. */
	uint64_t key;
	uint32_t offset, length;
};

/* Either all strings have one length, or none holds a NUL. */
struct bg_string_pool {
	bg_array(struct bg_sorted_string) index;
	struct bg_buffer bytes;
	size_t longest;
};

/* All are false when memory runs out. */
bool bg_string_pool_add(struct bg_string_pool *strings, const void *bytes, size_t length);
bool bg_string_pool_sort(struct bg_string_pool *strings);
/* Frees the bytes of the repeats that a sort dropped. */
bool bg_string_pool_compact(struct bg_string_pool *strings);
void bg_string_pool_free(struct bg_string_pool *strings);

bool bg_numbers_sort(uint32_t *numbers, size_t *count);
