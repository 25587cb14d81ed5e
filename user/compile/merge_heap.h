/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Walks the sorted addresses of many lists in step, lowest address first. */

#include "rule/rule.h"

struct bg_merge_cursor {
	bg_u128 address;
	/* Of the list, and of the address within it. */
	uint32_t position, index;
};

/* The caller fills in `cursors`, calls bg_merge_start(), and then reads cursors[0]. */
struct bg_merge_heap {
	struct bg_merge_cursor *cursors;
	size_t count;
};

static inline void bg_merge_sift(struct bg_merge_heap *heap, size_t at)
{
	struct bg_merge_cursor *cursors = heap->cursors, moving = cursors[at];

	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count &&
			 cursors[child + 1].address < cursors[child].address;
		if (moving.address <= cursors[child].address)
			break;
		cursors[at] = cursors[child];
	}
	cursors[at] = moving;
}

static inline void bg_merge_start(struct bg_merge_heap *heap)
{
	for (size_t i = heap->count / 2; i--;)
		bg_merge_sift(heap, i);
}

/* After the first cursor has moved on to its next address, or has come to its end. */
static inline void bg_merge_next(struct bg_merge_heap *heap, bool has_ended)
{
	if (has_ended)
		heap->cursors[0] = heap->cursors[--heap->count];
	if (heap->count > 1)
		bg_merge_sift(heap, 0);
}

static inline bool bg_merge_is_at(const struct bg_merge_heap *heap, bg_u128 address)
{
	return heap->count && heap->cursors[0].address == address;
}
