/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* An overlay's hash table and gate, in one map that the kernel reads while it is edited. */

#include "kernel/overlay.h"

struct bg_slots {
	struct bg_array_map map;
	struct bg_counting_gate *gate;
	size_t capacity;
	/* A bit for each slot. It means something only during an audit. */
	uint64_t *vouched;
};

#define bg_store_release(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

static inline struct bg_overlay_header *bg_slots_header(const struct bg_slots *table)
{
	return table->map.data;
}

static inline struct bg_overlay_slot *bg_slots_all(const struct bg_slots *table)
{
	return ((union bg_overlay_line *)table->map.data)[bg_slots_header(table)->first_bucket]
		.slots;
}

static inline size_t bg_slots_count(const struct bg_slots *table)
{
	return (size_t)bg_slots_header(table)->buckets * BG_LINE_SLOTS;
}

static inline size_t bg_slots_vouched_bytes(const struct bg_slots *table)
{
	return (bg_slots_count(table) / 64 + 1) * sizeof(uint64_t);
}

static inline bool bg_slots_is_vouched(const struct bg_slots *table, size_t index)
{
	return table->vouched[index / 64] >> index % 64 & 1;
}

static inline void bg_slots_vouch(struct bg_slots *table, const struct bg_overlay_slot *slot,
				  bool is_due)
{
	size_t index = slot - bg_slots_all(table);

	table->vouched[index / 64] &= ~(1ULL << index % 64);
	table->vouched[index / 64] |= (uint64_t)is_due << index % 64;
}

static inline uint64_t bg_slot_state(const struct bg_overlay_key *key, enum bg_overlay_flag flag,
				     uint64_t until)
{
	return until << BG_STATE_UNTIL_SHIFT | key->shape << BG_STATE_SHAPE_SHIFT | flag;
}

void bg_slots_close(struct bg_slots *table);
int bg_slots_make(struct bg_slots *table, size_t capacity, double target_rate,
		  struct bg_error *err);
struct bg_overlay_slot *bg_slots_find(const struct bg_slots *table,
				      const struct bg_overlay_key *key, enum bg_overlay_flag flag);
/* The gate's bits are set before the entry appears. NULL if both buckets are full. */
struct bg_overlay_slot *bg_slots_insert(struct bg_slots *table, const struct bg_overlay_key *key,
					uint64_t state);
void bg_slots_erase(struct bg_slots *table, struct bg_overlay_slot *slot,
		    const struct bg_overlay_key *key);
void bg_slots_prefetch(const struct bg_slots *table, const struct bg_overlay_key *key);
/* False if an entry finds no room. */
bool bg_slots_copy(struct bg_slots *to, const struct bg_slots *from, size_t first, size_t end);
