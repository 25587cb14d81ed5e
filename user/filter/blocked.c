/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A split-block filter: a key sets one bit in each 32-bit lane of one 32-byte block. */

#include <math.h>

#include "filter/hash.h"
#include "filter/rates.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { LANES = 8, LANE_BITS = 32, BLOCK_BYTES = 32 };

/* The odd multipliers of Apache Parquet's split-block filter. */
static const uint32_t salts[LANES] = {0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d,
				      0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31};

/* The upper bits of a hash choose the block, and the lower 32 the bits in it. */
static inline uint8_t *block_of(struct bg_table table, uint64_t hash)
{
	return table.bytes + bg_reduce(hash, table.cells) * BLOCK_BYTES;
}

/* Sets or tests a key's bits. Setting returns true. */
typedef bool block_step(uint8_t *block, uint32_t hash);

static inline uint64_t lane_pair_mask(uint32_t hash, int lane)
{
	return 1ULL << (hash * salts[lane] >> 27) | 1ULL << 32 << (hash * salts[lane + 1] >> 27);
}

static inline bool portable_set(uint8_t *block, uint32_t hash)
{
#pragma GCC unroll 4
	for (int lane = 0; lane < LANES; lane += 2, block += 8)
		bg_store_le64(block, bg_load_le64(block) | lane_pair_mask(hash, lane));
	return true;
}

static inline bool portable_test(uint8_t *block, uint32_t hash)
{
	uint64_t missing = 0;

#pragma GCC unroll 4
	for (int lane = 0; lane < LANES; lane += 2, block += 8)
		missing |= lane_pair_mask(hash, lane) & ~bg_load_le64(block);
	return !missing;
}

/* Keys whose blocks are on their way from memory. */
struct queue {
	uint8_t *blocks[BG_AHEAD];
	uint32_t hashes[BG_AHEAD];
};

BG_ALWAYS_INLINE void request(struct queue *queue, size_t slot, struct bg_table table,
			      uint64_t hash)
{
	queue->hashes[slot] = hash;
	queue->blocks[slot] = block_of(table, hash);
	__builtin_prefetch(queue->blocks[slot]);
}

BG_ALWAYS_INLINE size_t each_block(struct bg_batch batch, struct bg_table table, bool *results,
				   block_step *step)
{
	struct queue queue;
	size_t total = 0, i;

	for (i = 0; i < BG_AHEAD && i < batch.count; i++)
		request(&queue, i, table, bg_batch_hash(batch, i));
	for (i = 0; i < batch.count; i++) {
		bool result = step(queue.blocks[i % BG_AHEAD], queue.hashes[i % BG_AHEAD]);

		if (__builtin_expect(i + BG_AHEAD < batch.count, true))
			request(&queue, i % BG_AHEAD, table, bg_batch_hash(batch, i + BG_AHEAD));
		total += result;
		if (results)
			results[i] = result;
	}
	return total;
}

static void plan(struct bg_table *table, double rate)
{
	table->width = LANES;
	table->cells = bg_cells_for_rate(bg_rate_split, table->capacity, LANES, rate, BG_CELLS_MAX);
}

static uint64_t size(const struct bg_table *table)
{
	return table->width == LANES ? table->cells * BLOCK_BYTES : 0;
}

static struct bg_filter_health measure(const struct bg_table *table)
{
	const uint8_t *next = table->bytes;
	double bits = (double)table->cells * LANES * LANE_BITS, passing = 0;
	uint64_t used = 0;

	for (uint64_t block = 0; block < table->cells; block++) {
		uint64_t patterns = 1;

		for (int lane = 0; lane < LANES; lane += 2, next += 8) {
			uint64_t counts = bg_count_halves(bg_load_le64(next));

			used += (uint32_t)counts + (counts >> 32);
			patterns *= (uint32_t)counts * (counts >> 32);
		}
		passing += patterns;
	}
	return (struct bg_filter_health){used / bits, bg_keys_for_fill(used / bits, bits, LANES),
					 passing / pow(LANE_BITS, LANES) / table->cells};
}

/* Builds a layout around path##_set() and path##_test(). */
// NOLINTBEGIN(bugprone-macro-parentheses): `target` is an attribute
#define DEFINE_LAYOUT(name, path, target)                                                     \
	target static bool path##_add(struct bg_table *table, uint64_t hash)                  \
	{                                                                                     \
		return path##_set(block_of(*table, hash), hash);                              \
	}                                                                                     \
	target static bool path##_contains(const struct bg_table *table, uint64_t hash)       \
	{                                                                                     \
		return path##_test(block_of(*table, hash), hash);                             \
	}                                                                                     \
	target BG_FLAT static size_t path##_add_many(struct bg_table *table,                  \
						     struct bg_batch batch)                   \
	{                                                                                     \
		return BG_SPECIALISED(each_block, batch, *table, NULL, path##_set);           \
	}                                                                                     \
	target BG_FLAT static size_t path##_contains_many(const struct bg_table *table,       \
							  struct bg_batch batch, bool *found) \
	{                                                                                     \
		return BG_SPECIALISED(each_block, batch, *table, found, path##_test);         \
	}                                                                                     \
	const struct bg_layout name = {                                                       \
		.id = BG_LAYOUT_BLOCKS,                                                       \
		.plan = plan,                                                                 \
		.size = size,                                                                 \
		.rate = bg_rate_split,                                                        \
		.measure = measure,                                                           \
		.add = path##_add,                                                            \
		.contains = path##_contains,                                                  \
		.add_many = path##_add_many,                                                  \
		.contains_many = path##_contains_many,                                        \
		.merge = bg_table_merge_bits,                                                 \
	}
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_LAYOUT(bg_layout_blocks, portable, );

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))

AVX2 static inline __m256i avx2_mask(uint32_t hash)
{
	__m256i products = _mm256_mullo_epi32(_mm256_set1_epi32(hash),
					      _mm256_loadu_si256((const void *)salts));

	return _mm256_sllv_epi32(_mm256_set1_epi32(1), _mm256_srli_epi32(products, 27));
}

AVX2 static inline bool avx2_set(uint8_t *block, uint32_t hash)
{
	_mm256_storeu_si256((void *)block,
			    _mm256_or_si256(_mm256_loadu_si256((void *)block), avx2_mask(hash)));
	return true;
}

AVX2 static inline bool avx2_test(uint8_t *block, uint32_t hash)
{
	return _mm256_testc_si256(_mm256_loadu_si256((void *)block), avx2_mask(hash));
}

DEFINE_LAYOUT(bg_layout_blocks_avx2, avx2, AVX2);
#endif
