/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <stdbool.h>
#include <stdlib.h>

/* A growable array. Zero is empty; free(items) releases it. */
#define bg_array(type)           \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

#define bg_autoarray __attribute__((cleanup(bg_array_release)))

bool bg_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Both are false when memory runs out, and leave the array as it was. */
#define bg_array_reserve(array, extra)                                                \
	((array)->count + (extra) <= (array)->capacity ||                             \
	 bg_array_grow(&(array)->items, &(array)->capacity, (array)->count + (extra), \
		       sizeof(*(array)->items)))
#define bg_array_push(array, ...) \
	(bg_array_reserve(array, 1) && ((array)->items[(array)->count++] = (__VA_ARGS__), true))

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared
#define bg_array_each(item, array)                               \
	for (__typeof__(*(array)->items) *item = (array)->items; \
	     item && item < (array)->items + (array)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

static inline void bg_array_release(void *array)
{
	free(*(void **)array);
}
