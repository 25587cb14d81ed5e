/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* k independent places in one array, of bits or of counters. */

#include <math.h>

#include "filter/counters.h"
#include "filter/hash.h"
#include "filter/rates.h"

/* The value is the number of cells in a byte. */
enum cell { COUNTER = 2, BIT = 8 };

/*
 * Each place comes from the next state of a 64-bit multiplicative generator. Double hashing has
 * only m * m sequences, which puts a floor under the rate of a small filter.
 */
static inline uint64_t next(uint64_t hash)
{
	return hash * 0xf1357aea2e62a9c5ULL;
}

BG_ALWAYS_INLINE bool is_set(const uint8_t *bytes, uint64_t place, enum cell cell)
{
	return cell == BIT ? bytes[place / 8] >> place % 8 & 1 : bg_counter_get(bytes, place) != 0;
}

BG_ALWAYS_INLINE void set(uint8_t *bytes, uint64_t place, enum cell cell)
{
	if (cell == BIT)
		bytes[place / 8] |= 1 << place % 8;
	else
		bg_counter_add(bytes, place, 1);
}

BG_ALWAYS_INLINE bool add(struct bg_table table, uint64_t hash, enum cell cell)
{
	for (uint32_t i = 0; i < table.width; i++, hash = next(hash))
		set(table.bytes, bg_reduce(hash, table.cells), cell);
	return true;
}

/* Three places a step: most absent keys then end at the first branch, which is predictable. */
BG_ALWAYS_INLINE bool contains(struct bg_table table, uint64_t hash, enum cell cell)
{
	uint32_t left = table.width;
	bool all = true;

	for (; left >= 3 && all; left -= 3)
#pragma GCC unroll 3
		for (int i = 0; i < 3; i++, hash = next(hash))
			all &= is_set(table.bytes, bg_reduce(hash, table.cells), cell);
	if (!all)
		return false;
	for (; left; left--, hash = next(hash))
		all &= is_set(table.bytes, bg_reduce(hash, table.cells), cell);
	return all;
}

BG_ALWAYS_INLINE uint64_t request(struct bg_table table, uint64_t state, enum cell cell)
{
	uint64_t place = bg_reduce(state, table.cells);

	__builtin_prefetch(table.bytes + place / cell);
	return place;
}

BG_ALWAYS_INLINE size_t add_many(struct bg_batch batch, struct bg_table table, enum cell cell)
{
	/* Places whose memory is on its way. */
	uint64_t places[BG_AHEAD];
	size_t queued = 0;

	for (size_t i = 0; i < batch.count; i++) {
		uint64_t state = bg_batch_hash(batch, i);

		for (uint32_t left = table.width; left; left--, queued++, state = next(state)) {
			if (__builtin_expect(queued >= BG_AHEAD, true))
				set(table.bytes, places[queued % BG_AHEAD], cell);
			places[queued % BG_AHEAD] = request(table, state, cell);
		}
	}
	for (size_t i = 0; i < BG_AHEAD && i < queued; i++)
		set(table.bytes, places[i], cell);
	return batch.count;
}

/* Keys of a chunk that are still in doubt: the state for the next place, and which key it is. */
struct doubts {
	uint64_t states[BG_CHUNK];
	uint16_t owners[BG_CHUNK];
};

/*
 * Tests one place of `count` keys from `first` on, without a branch, and returns how many are still
 * in doubt. `owners` is NULL in the first round.
 */
BG_ALWAYS_INLINE size_t sift(struct bg_batch batch, struct bg_table table, size_t first,
			     size_t count, const uint16_t *owners, struct doubts *doubts,
			     enum cell cell)
{
	uint64_t states[BG_AHEAD], places[BG_AHEAD];
	size_t kept = 0;

	for (size_t i = 0; i < BG_AHEAD && i < count; i++)
		places[i] = request(table, states[i] = bg_batch_hash(batch, first + i), cell);
	for (size_t i = 0; i < count; i++) {
		size_t slot = i % BG_AHEAD;

		doubts->states[kept] = next(states[slot]);
		doubts->owners[kept] = owners ? owners[i] : i;
		kept += is_set(table.bytes, places[slot], cell);
		if (__builtin_expect(i + BG_AHEAD < count, true)) {
			states[slot] = bg_batch_hash(batch, first + i + BG_AHEAD);
			places[slot] = request(table, states[slot], cell);
		}
	}
	return kept;
}

/* Half of the absent keys leave in each round, so one costs two reads on average. */
BG_ALWAYS_INLINE size_t contains_many(struct bg_batch batch, struct bg_table table, bool *found,
				      enum cell cell)
{
	struct doubts doubts = {0};
	struct bg_batch again = {BG_BATCH_HASHES, doubts.states};
	size_t total = 0;

	for (size_t first = 0; first < batch.count; first += BG_CHUNK) {
		size_t count = bg_chunk_of(batch.count - first);

		memset(found + first, false, count);
		count = BG_SPECIALISED(sift, batch, table, first, count, NULL, &doubts, cell);
		for (uint32_t round = 1; round < table.width && count; round++)
			count = sift(again, table, 0, count, doubts.owners, &doubts, cell);
		for (size_t i = 0; i < count; i++)
			found[first + doubts.owners[i]] = true;
		total += count;
	}
	return total;
}

static void plan(struct bg_table *table, double rate)
{
	uint32_t fewer = fmin(fmax(-log2(rate), 1), BG_HASHES_MAX - 1);

	table->cells = BG_CELLS_MAX;
	for (uint32_t hashes = fewer + 1; hashes >= fewer; hashes--) {
		uint64_t cells = bg_cells_for_rate(bg_rate_classic, table->capacity, hashes, rate,
						   BG_CELLS_MAX);

		if (cells <= table->cells) {
			table->cells = cells;
			table->width = hashes;
		}
	}
	table->cells = (table->cells + 7) / 8 * 8;
}

static uint64_t size(const struct bg_table *table, enum cell cell)
{
	return table->cells % 8 ? 0 : table->cells / cell;
}

static struct bg_filter_health measure(const struct bg_table *table, enum cell cell)
{
	uint64_t bytes = size(table, cell), used = 0, i = 0;
	double fill;

	for (; i + 8 <= bytes; i += 8) {
		uint64_t word = bg_load_le64(table->bytes + i);

		if (cell == COUNTER)
			word = (word | word >> 1 | word >> 2 | word >> 3) & 0x1111111111111111ULL;
		word = bg_count_halves(word);
		used += (uint32_t)word + (word >> 32);
	}
	for (i *= cell; i < table->cells; i++)
		used += is_set(table->bytes, i, cell);
	fill = (double)used / table->cells;
	return (struct bg_filter_health){fill, bg_keys_for_fill(fill, table->cells, table->width),
					 pow(fill, table->width)};
}

/* The compiler makes a copy of each loop for each type of cell. */
#define SPECIALISE(name, cell)                                                               \
	static uint64_t name##_size(const struct bg_table *table)                            \
	{                                                                                    \
		return size(table, cell);                                                    \
	}                                                                                    \
	static struct bg_filter_health name##_measure(const struct bg_table *table)          \
	{                                                                                    \
		return measure(table, cell);                                                 \
	}                                                                                    \
	static bool name##_add(struct bg_table *table, uint64_t hash)                        \
	{                                                                                    \
		return add(*table, hash, cell);                                              \
	}                                                                                    \
	static bool name##_contains(const struct bg_table *table, uint64_t hash)             \
	{                                                                                    \
		return contains(*table, hash, cell);                                         \
	}                                                                                    \
	BG_FLAT static size_t name##_add_many(struct bg_table *table, struct bg_batch batch) \
	{                                                                                    \
		return BG_SPECIALISED(add_many, batch, *table, cell);                        \
	}                                                                                    \
	BG_FLAT static size_t name##_contains_many(const struct bg_table *table,             \
						   struct bg_batch batch, bool *found)       \
	{                                                                                    \
		return contains_many(batch, *table, found, cell);                            \
	}

SPECIALISE(bits, BIT)
SPECIALISE(counters, COUNTER)

static void counters_remove(struct bg_table *table, uint64_t hash)
{
	for (uint32_t i = 0; i < table->width; i++, hash = next(hash))
		bg_counter_decrement(table->bytes, bg_reduce(hash, table->cells));
}

static void counters_merge(struct bg_table *table, const struct bg_table *other)
{
	for (uint64_t i = 0; i < table->cells; i++)
		bg_counter_add(table->bytes, i, bg_counter_get(other->bytes, i));
}

const struct bg_layout bg_layout_bits = {
	.id = BG_LAYOUT_BITS,
	.plan = plan,
	.size = bits_size,
	.rate = bg_rate_classic,
	.measure = bits_measure,
	.add = bits_add,
	.contains = bits_contains,
	.add_many = bits_add_many,
	.contains_many = bits_contains_many,
	.merge = bg_table_merge_bits,
};

const struct bg_layout bg_layout_counters = {
	.id = BG_LAYOUT_COUNTERS,
	.plan = plan,
	.size = counters_size,
	.rate = bg_rate_classic,
	.measure = counters_measure,
	.add = counters_add,
	.contains = counters_contains,
	.add_many = counters_add_many,
	.contains_many = counters_contains_many,
	.remove = counters_remove,
	.merge = counters_merge,
};
