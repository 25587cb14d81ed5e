/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* A growable array. Zero is empty; free(items) releases it. */
#define bg_array(type)           \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

#define bg_autoarray __attribute__((cleanup(bg_array_release)))

bool bg_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* These are false when memory runs out, and leave the array as it was. */
#define bg_array_reserve(array, extra)                                                \
	(((array)->items && (array)->count + (extra) <= (array)->capacity) ||         \
	 bg_array_grow(&(array)->items, &(array)->capacity, (array)->count + (extra), \
		       sizeof(*(array)->items)))
#define bg_array_push(array, ...) \
	(bg_array_reserve(array, 1) && ((array)->items[(array)->count++] = (__VA_ARGS__), true))

#define bg_array_append(array, other)                                                 \
	(!(other)->count || (bg_array_reserve(array, (other)->count) &&               \
			     (memcpy((array)->items + (array)->count, (other)->items, \
				     (other)->count * sizeof(*(array)->items)),       \
			      (array)->count += (other)->count)))

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is being declared
#define bg_array_each(item, array)                               \
	for (__typeof__(*(array)->items) *item = (array)->items; \
	     item && item < (array)->items + (array)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

static inline void bg_array_release(void *array)
{
	free(*(void **)array);
}
