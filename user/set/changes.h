/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Keys that were added or deleted, with their latest state. Zero is empty. */

#include <stdint.h>

#include "base/buffer.h"
#include "set/order.h"

struct bg_set_change {
	/* Zero in an empty slot. */
	uint64_t hash;
	uint32_t offset;
	uint32_t length : 31, present : 1;
};

struct bg_changes {
	struct bg_set_change *slots;
	size_t slot_count, count;
	struct bg_buffer bytes;
	uint64_t seed;
};

void bg_changes_clear(struct bg_changes *changes);
/* Makes room for these keys, so that putting them cannot fail. */
bool bg_changes_reserve(struct bg_changes *changes, const struct bg_filter_key *keys, size_t count);
/* `first`, unless NULL, receives for each key whether it had no entry. */
void bg_changes_put(struct bg_changes *changes, const struct bg_filter_key *keys, size_t count,
		    bool present, bool *first);
const struct bg_set_change *bg_changes_find(const struct bg_changes *changes,
					    struct bg_filter_key key);
/* The keys in order, tagged with `present`. The caller frees the array. */
struct bg_ordered_key *bg_changes_sort(const struct bg_changes *changes);

static inline struct bg_filter_key bg_change_key(const struct bg_changes *changes,
						 const struct bg_set_change *change)
{
	return (struct bg_filter_key){changes->bytes.data + change->offset, change->length};
}
