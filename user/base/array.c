/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/array.h"

bool bg_array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = *capacity + *capacity / 2 + 8;
	void *moved;

	if (grown < wanted)
		grown = wanted;
	moved = reallocarray(*(void **)items, grown, item_size);
	if (!moved)
		return false;
	*(void **)items = moved;
	*capacity = grown;
	return true;
}
