/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A cuckoo filter: a key's fingerprint sits in one of two buckets of four slots. Slots are packed,
 * and zero is an empty one. A group is the slots that one 64-bit load reads: a whole bucket, or
 * half of one when fingerprints are wider than 16 bits.
 */

#include <math.h>

#include "filter/hash.h"
#include "filter/rates.h"

enum {
	SLOTS = 4,
	WIDTH_MIN = 8,
	WIDTH_NARROW = 16,
	WIDTH_MAX = 32,
	/* Buckets searched for room before an insert fails. */
	SEARCH_MAX = 2048,
	/* In keys, of which each has two buckets. */
	AHEAD = BG_AHEAD / 2,
};

#define LOAD_AT_CAPACITY 0.94

/* A table with the constants that its loops need. */
struct buckets {
	uint8_t *bytes;
	uint64_t count, stride;
	uint32_t width;
	uint64_t slot_mask;
	/* The lowest and the highest bit of each slot of a group. */
	uint64_t lows, highs;
};

struct home {
	uint64_t first, second, fingerprint;
};

/* A home as a lookup needs it: addresses, and the fingerprint in every slot of a group. */
struct probe {
	const uint8_t *first, *second;
	uint64_t pattern;
};

static inline struct buckets buckets_of(const struct bg_table *table)
{
	uint32_t width = table->width;
	uint64_t lows = 1 | 1ULL << width;

	if (width <= WIDTH_NARROW)
		lows |= lows << 2 * width;
	return (struct buckets){table->bytes,        table->cells, width * SLOTS / 8,  width,
				(1ULL << width) - 1, lows,         lows << (width - 1)};
}

/*
 * The two buckets add up to an odd number that the fingerprint decides, modulo an even count. So
 * each leads to the other, they differ, and the count need not be a power of two. Squaring keeps
 * those sums out of arithmetic progression, which would confine the search for room.
 */
static inline uint64_t other_bucket(const struct buckets *buckets, uint64_t bucket,
				    uint64_t fingerprint)
{
	uint64_t sum =
		bg_reduce(fingerprint * fingerprint * 0x9e3779b97f4a7c15ULL, buckets->count) | 1;

	return sum - bucket + (-(uint64_t)(sum < bucket) & buckets->count);
}

static inline struct home home_of(const struct buckets *buckets, uint64_t hash)
{
	uint64_t first = bg_reduce(hash, buckets->count);
	uint64_t fingerprint = ((uint32_t)hash * buckets->slot_mask >> 32) + 1;

	return (struct home){first, other_bucket(buckets, first, fingerprint), fingerprint};
}

static inline uint8_t *bucket_at(const struct buckets *buckets, uint64_t bucket)
{
	return buckets->bytes + bucket * buckets->stride;
}

/* Not zero when a slot of the group equals its part of `pattern`. The lowest bit is in the first.
 */
static inline uint64_t group_find(const struct buckets *buckets, const uint8_t *group,
				  uint64_t pattern)
{
	uint64_t difference = bg_load_le64(group) ^ pattern;

	return (difference - buckets->lows) & ~difference & buckets->highs;
}

static inline struct probe probe_of(const struct buckets *buckets, struct home home)
{
	return (struct probe){bucket_at(buckets, home.first), bucket_at(buckets, home.second),
			      home.fingerprint * buckets->lows};
}

static inline bool holds(const struct buckets *buckets, struct probe probe)
{
	uint64_t matches = group_find(buckets, probe.first, probe.pattern) |
			   group_find(buckets, probe.second, probe.pattern);

	if (__builtin_expect(buckets->width > WIDTH_NARROW, false))
		matches |= group_find(buckets, probe.first + buckets->stride / 2, probe.pattern) |
			   group_find(buckets, probe.second + buckets->stride / 2, probe.pattern);
	return matches;
}

/* Changes the first slot of the bucket that has `from`, if there is one. */
static inline bool replace(const struct buckets *buckets, uint64_t bucket, uint64_t from,
			   uint64_t to)
{
	uint8_t *group = bucket_at(buckets, bucket);
	uint64_t match = group_find(buckets, group, from * buckets->lows);

	if (!match && buckets->width > WIDTH_NARROW) {
		group += buckets->stride / 2;
		match = group_find(buckets, group, from * buckets->lows);
	}
	if (!match)
		return false;
	bg_store_le64(group, bg_load_le64(group) ^
				     (from ^ to) << (__builtin_ctzll(match) + 1 - buckets->width));
	return true;
}

static inline uint64_t slot_value(const struct buckets *buckets, uint64_t bucket, int slot)
{
	uint32_t bit = slot * buckets->width;

	return bg_load_le64(bucket_at(buckets, bucket) + bit / 8) >> bit % 8 & buckets->slot_mask;
}

/* Both buckets hold nothing but this fingerprint, so the number of its copies is lost. */
static bool is_saturated(const struct buckets *buckets, struct home home)
{
	for (int slot = 0; slot < SLOTS; slot++)
		if (slot_value(buckets, home.first, slot) != home.fingerprint ||
		    slot_value(buckets, home.second, slot) != home.fingerprint)
			return false;
	return true;
}

/*
 * Searches breadth first for a chain of moves that ends at an empty slot, and only then moves
 * anything, so that a failure loses nothing. Steps 0 and 1 are the key's own buckets, and step s
 * leads to steps 4s + 2 to 4s + 5. A shortest chain visits no bucket twice.
 */
__attribute__((noinline)) static bool displace(const struct buckets *buckets, struct home home)
{
	struct {
		uint64_t bucket, arriving;
	} steps[SEARCH_MAX];
	size_t count = 0, last = 2;

	steps[count].bucket = home.first;
	steps[count++].arriving = home.fingerprint;
	steps[count].bucket = home.second;
	steps[count++].arriving = home.fingerprint;
	for (size_t from = 0; count + SLOTS <= SEARCH_MAX; from++) {
		for (int slot = 0; slot < SLOTS; slot++, count++) {
			uint64_t moving = slot_value(buckets, steps[from].bucket, slot);

			steps[count].bucket = other_bucket(buckets, steps[from].bucket, moving);
			steps[count].arriving = moving;
			__builtin_prefetch(bucket_at(buckets, steps[count].bucket));
		}
		while (last < count &&
		       !replace(buckets, steps[last].bucket, 0, steps[last].arriving))
			last++;
		if (last < count)
			break;
	}
	if (last == count)
		return false;
	while (last >= 2) {
		size_t from = (last - 2) / SLOTS;

		replace(buckets, steps[from].bucket, steps[last].arriving, steps[from].arriving);
		last = from;
	}
	return true;
}

/* A fingerprint that is there already is stored again: it may be another key's. */
static inline bool insert(const struct buckets *buckets, struct home home)
{
	return replace(buckets, home.first, 0, home.fingerprint) ||
	       replace(buckets, home.second, 0, home.fingerprint) || is_saturated(buckets, home) ||
	       displace(buckets, home);
}

static bool add(struct bg_table *table, uint64_t hash)
{
	struct buckets buckets = buckets_of(table);

	return insert(&buckets, home_of(&buckets, hash));
}

static bool contains(const struct bg_table *table, uint64_t hash)
{
	struct buckets buckets = buckets_of(table);

	return holds(&buckets, probe_of(&buckets, home_of(&buckets, hash)));
}

static void remove_hash(struct bg_table *table, uint64_t hash)
{
	struct buckets buckets = buckets_of(table);
	struct home home = home_of(&buckets, hash);

	if (!is_saturated(&buckets, home) && !replace(&buckets, home.first, home.fingerprint, 0))
		replace(&buckets, home.second, home.fingerprint, 0);
}

static inline struct home request(const struct buckets *buckets, uint64_t hash)
{
	struct home home = home_of(buckets, hash);

	/* Buckets are packed, so a load can reach into the next cache line. */
	__builtin_prefetch(bucket_at(buckets, home.first));
	__builtin_prefetch(bucket_at(buckets, home.first) + 7);
	__builtin_prefetch(bucket_at(buckets, home.second));
	__builtin_prefetch(bucket_at(buckets, home.second) + 7);
	return home;
}

BG_ALWAYS_INLINE size_t insert_each(struct bg_batch batch, struct buckets buckets)
{
	struct home homes[AHEAD];
	size_t i;

	for (i = 0; i < AHEAD && i < batch.count; i++)
		homes[i] = request(&buckets, bg_batch_hash(batch, i));
	for (i = 0; i < batch.count && insert(&buckets, homes[i % AHEAD]); i++)
		if (i + AHEAD < batch.count)
			homes[i % AHEAD] = request(&buckets, bg_batch_hash(batch, i + AHEAD));
	return i;
}

BG_ALWAYS_INLINE size_t find_each(struct bg_batch batch, struct buckets buckets, bool *found)
{
	struct probe probes[AHEAD];
	size_t total = 0;

	for (size_t i = 0; i < AHEAD && i < batch.count; i++)
		probes[i] = probe_of(&buckets, request(&buckets, bg_batch_hash(batch, i)));
	for (size_t i = 0; i < batch.count; i++) {
		total += found[i] = holds(&buckets, probes[i % AHEAD]);
		if (__builtin_expect(i + AHEAD < batch.count, true))
			probes[i % AHEAD] = probe_of(
				&buckets, request(&buckets, bg_batch_hash(batch, i + AHEAD)));
	}
	return total;
}

BG_FLAT static size_t add_many(struct bg_table *table, struct bg_batch batch)
{
	return BG_SPECIALISED(insert_each, batch, buckets_of(table));
}

BG_FLAT static size_t contains_many(const struct bg_table *table, struct bg_batch batch,
				    bool *found)
{
	return BG_SPECIALISED(find_each, batch, buckets_of(table), found);
}

/* Groups must start on a byte. */
static uint32_t width_step(uint32_t width)
{
	return width < WIDTH_NARROW ? 2 : 4;
}

static void plan(struct bg_table *table, double rate)
{
	/* The load at which inserts fail varies more in a small table. */
	uint64_t roomy =
		(table->capacity / LOAD_AT_CAPACITY + 3 * sqrt(table->capacity)) / SLOTS + 4;
	double least_bits = INFINITY;

	/* A narrow fingerprint in a table with room to spare can be the smaller way to a rate. */
	for (uint32_t width = WIDTH_MIN; width <= WIDTH_MAX; width += width_step(width)) {
		uint64_t cells = bg_cells_for_rate(bg_rate_cuckoo, table->capacity, width, rate,
						   BG_CELLS_MAX);

		cells = ((cells > roomy ? cells : roomy) + 1) / 2 * 2;
		if ((double)cells * width < least_bits) {
			least_bits = (double)cells * width;
			table->cells = cells;
			table->width = width;
		}
	}
}

static uint64_t size(const struct bg_table *table)
{
	uint32_t width = table->width;

	if (width < WIDTH_MIN || width > WIDTH_MAX || width % width_step(width) || table->cells % 2)
		return 0;
	/* The last slot is read with a 64-bit load too. */
	return table->cells * width * SLOTS / 8 + sizeof(uint64_t);
}

static struct bg_filter_health measure(const struct bg_table *table)
{
	struct buckets buckets = buckets_of(table);
	uint64_t used = 0;

	for (uint64_t bucket = 0; bucket < buckets.count; bucket++)
		for (int slot = 0; slot < SLOTS; slot++)
			used += slot_value(&buckets, bucket, slot) != 0;
	return (struct bg_filter_health){(double)used / SLOTS / buckets.count, used,
					 bg_rate_cuckoo(used, buckets.count, buckets.width)};
}

const struct bg_layout bg_layout_buckets = {
	.id = BG_LAYOUT_BUCKETS,
	.plan = plan,
	.size = size,
	.rate = bg_rate_cuckoo,
	.measure = measure,
	.add = add,
	.contains = contains,
	.add_many = add_many,
	.contains_many = contains_many,
	.remove = remove_hash,
};
