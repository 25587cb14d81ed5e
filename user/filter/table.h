/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* A table is one array of cells. A scalable filter has several; every other filter has one. */

#include <endian.h>
#include <string.h>

#include "bloomgate/filter.h"

#ifndef __SIZEOF_INT128__
#error "libbloomgate needs a 64-bit target: it computes in 128 bits"
#endif

enum {
	/* How many keys a loop with several passes takes at once. */
	BG_CHUNK = 1024,
	/* How many reads ahead memory is requested. */
	BG_AHEAD = 64,
	BG_HASHES_MAX = 64,
};

/* Bounds every product of cells and their size, well inside 64 bits. */
#define BG_CELLS_MAX (UINT64_C(1) << 52)

struct bg_table {
	const struct bg_layout *layout;
	uint8_t *bytes;
	/* Bits, counters, blocks or buckets. */
	uint64_t cells;
	/* Hashes a key, or the bits of a cuckoo fingerprint. */
	uint32_t width;
	uint64_t capacity, added;
};

/* Keys as the caller gave them. Each loop hashes its own, so that hashing hides memory latency. */
struct bg_batch {
	enum bg_batch_type { BG_BATCH_STRINGS, BG_BATCH_INTEGERS, BG_BATCH_HASHES } type;
	const void *keys;
	size_t count;
	uint64_t seed;
};

/* These values are stored. */
enum bg_layout_id { BG_LAYOUT_BITS, BG_LAYOUT_BLOCKS, BG_LAYOUT_COUNTERS, BG_LAYOUT_BUCKETS };

struct bg_layout {
	enum bg_layout_id id;
	/* Sets `cells` and `width` for the table's capacity. */
	void (*plan)(struct bg_table *table, double rate);
	/* The bytes that `cells` and `width` take, or 0 when the layout cannot have them. */
	uint64_t (*size)(const struct bg_table *table);
	double (*rate)(uint64_t keys, uint64_t cells, uint32_t width);
	struct bg_filter_health (*measure)(const struct bg_table *table);

	/* False when there is no room. */
	bool (*add)(struct bg_table *table, uint64_t hash);
	bool (*contains)(const struct bg_table *table, uint64_t hash);
	/* Returns how many leading keys there was room for. */
	size_t (*add_many)(struct bg_table *table, struct bg_batch batch);
	/* Returns how many were found. */
	size_t (*contains_many)(const struct bg_table *table, struct bg_batch batch, bool *found);

	/* These two may be NULL. `remove` gets only hashes that the table contains. */
	void (*remove)(struct bg_table *table, uint64_t hash);
	void (*merge)(struct bg_table *table, const struct bg_table *other);
};

extern const struct bg_layout bg_layout_bits, bg_layout_counters, bg_layout_buckets;
/* These two give the same bits. bg_layout() picks the one that suits the processor. */
extern const struct bg_layout bg_layout_blocks, bg_layout_blocks_avx2;

const struct bg_layout *bg_layout(enum bg_layout_id id);

/* A table without its bytes. */
struct bg_table bg_table_plan(enum bg_layout_id id, uint64_t capacity, double rate);
/* Gives a planned table zeroed bytes, aligned to a cache line. */
bool bg_table_allocate(struct bg_table *table);
void bg_table_release(struct bg_table *table);
void bg_table_merge_bits(struct bg_table *table, const struct bg_table *other);

static inline uint64_t bg_table_size(const struct bg_table *table)
{
	return table->layout->size(table);
}

#define BG_ALWAYS_INLINE static inline __attribute__((always_inline))
/* For the functions that hold the loops over a batch. */
#define BG_FLAT __attribute__((flatten, nonnull))

static inline size_t bg_chunk_of(size_t left)
{
	return left < BG_CHUNK ? left : BG_CHUNK;
}

/* Maps a hash onto 0 to count - 1 by its upper bits, for any 64-bit count. */
static inline uint64_t bg_reduce(uint64_t hash, uint64_t count)
{
	return (unsigned __int128)hash * count >> 64;
}

static inline uint64_t bg_load_le64(const void *bytes)
{
	uint64_t value;

	memcpy(&value, bytes, sizeof(value));
	return le64toh(value);
}

static inline void bg_store_le64(void *bytes, uint64_t value)
{
	value = htole64(value);
	memcpy(bytes, &value, sizeof(value));
}

/* The bits set in each half of a word. Without -mpopcnt the builtin would be a library call. */
static inline uint64_t bg_count_halves(uint64_t word)
{
	word -= word >> 1 & 0x5555555555555555ULL;
	word = (word & 0x3333333333333333ULL) + (word >> 2 & 0x3333333333333333ULL);
	word = (word + (word >> 4)) & 0x0f0f0f0f0f0f0f0fULL;
	return word * 0x01010101 >> 24 & 0xff000000ffULL;
}
