/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "set/changes.h"

#include <stdlib.h>

#include "base/file.h"
#include "filter/hash.h"

enum { SLOTS_MIN = 16, PUT_STEP = 32 };

void bg_changes_clear(struct bg_changes *changes)
{
	free(changes->slots);
	bg_buffer_free(&changes->bytes);
	*changes = (struct bg_changes){0};
}

static uint64_t hash_of(const struct bg_changes *changes, struct bg_filter_key key)
{
	return bg_hash_bytes(key.data, key.length, changes->seed) | 1;
}

/* The key's entry, or the empty slot where it belongs. */
static struct bg_set_change *slot_for(const struct bg_changes *changes, struct bg_filter_key key,
				      uint64_t hash)
{
	for (size_t i = bg_reduce(hash, changes->slot_count);; i++) {
		struct bg_set_change *slot = &changes->slots[i & (changes->slot_count - 1)];

		if (!slot->hash ||
		    (slot->hash == hash && slot->length == key.length &&
		     !memcmp(bg_change_key(changes, slot).data, key.data, key.length)))
			return slot;
	}
}

static bool resize(struct bg_changes *changes, size_t slot_count)
{
	struct bg_changes larger = *changes;

	larger.slot_count = slot_count;
	larger.slots = calloc(slot_count, sizeof(*larger.slots));
	if (!larger.slots)
		return false;
	if (!changes->slots)
		bg_random_bytes(&larger.seed, sizeof(larger.seed));
	for (size_t i = 0; changes->slots && i < changes->slot_count; i++) {
		const struct bg_set_change *change = &changes->slots[i];

		if (change->hash)
			*slot_for(&larger, bg_change_key(changes, change), change->hash) = *change;
	}
	free(changes->slots);
	*changes = larger;
	return true;
}

bool bg_changes_reserve(struct bg_changes *changes, const struct bg_filter_key *keys, size_t count)
{
	size_t slot_count = changes->slot_count ?: SLOTS_MIN, bytes = 0;

	for (size_t i = 0; i < count; i++)
		bytes += keys[i].length;
	while (slot_count / 4 * 3 < changes->count + count)
		slot_count *= 2;
	changes->bytes.failed = false;
	return changes->bytes.length + bytes <= UINT32_MAX &&
	       bg_buffer_reserve(&changes->bytes, bytes) &&
	       (slot_count == changes->slot_count || resize(changes, slot_count));
}

static bool put(struct bg_changes *changes, struct bg_filter_key key, uint64_t hash, bool present)
{
	struct bg_set_change *slot = slot_for(changes, key, hash);
	bool first = !slot->hash;

	if (first) {
		*slot = (struct bg_set_change){hash, changes->bytes.length, key.length};
		bg_buffer_append(&changes->bytes, key.data, key.length);
		changes->count++;
	}
	slot->present = present;
	return first;
}

void bg_changes_put(struct bg_changes *changes, const struct bg_filter_key *keys, size_t count,
		    bool present, bool *first)
{
	uint64_t hashes[PUT_STEP];

	for (size_t start = 0; start < count; start += PUT_STEP) {
		size_t step = count - start < PUT_STEP ? count - start : PUT_STEP;

		for (size_t i = 0; i < step; i++) {
			hashes[i] = hash_of(changes, keys[start + i]);
			__builtin_prefetch(
				&changes->slots[bg_reduce(hashes[i], changes->slot_count)]);
		}
		for (size_t i = 0; i < step; i++) {
			bool is_first = put(changes, keys[start + i], hashes[i], present);

			if (first)
				first[start + i] = is_first;
		}
	}
}

const struct bg_set_change *bg_changes_find(const struct bg_changes *changes,
					    struct bg_filter_key key)
{
	const struct bg_set_change *slot;

	if (!changes->count)
		return NULL;
	slot = slot_for(changes, key, hash_of(changes, key));
	return slot->hash ? slot : NULL;
}

struct bg_ordered_key *bg_changes_sort(const struct bg_changes *changes)
{
	struct bg_ordered_key *sorted = calloc(changes->count + 1, sizeof(*sorted)), *next = sorted;

	if (!sorted)
		return NULL;
	for (size_t i = 0; i < changes->slot_count; i++)
		if (changes->slots[i].hash)
			*next++ = bg_ordered_key(bg_change_key(changes, &changes->slots[i]),
						 changes->slots[i].present);
	bg_order_keys(sorted, changes->count);
	return sorted;
}
