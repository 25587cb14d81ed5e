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
struct bg_strings {
	bg_array(struct bg_sorted_string) index;
	struct bg_buffer bytes;
	size_t longest;
};

/* All are false when memory runs out. */
bool bg_strings_add(struct bg_strings *strings, const void *bytes, size_t length);
bool bg_strings_sort(struct bg_strings *strings);
/* Frees the bytes of the repeats that a sort dropped. */
bool bg_strings_compact(struct bg_strings *strings);
void bg_strings_free(struct bg_strings *strings);

bool bg_numbers_sort(uint32_t *numbers, size_t *count);
