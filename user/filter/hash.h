/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Keys to 64 bits. Stored filters depend on these functions, so they never change. */

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "filter/table.h"

/* A bijection, built on the multipliers of SplitMix64. */
static inline uint64_t bg_hash_u64(uint64_t key, uint64_t seed)
{
	key ^= seed;
	key = (key ^ key >> 32) * 0xbf58476d1ce4e5b9ULL;
	key = (key ^ key >> 27) * 0x94d049bb133111ebULL;
	return key ^ key >> 31;
}

static __attribute__((noinline, unused)) uint64_t bg_hash_long(const void *key, size_t length,
							       uint64_t seed)
{
	return XXH3_64bits_withSeed(key, length, seed);
}

BG_ALWAYS_INLINE uint64_t bg_hash_bytes(const void *key, size_t length, uint64_t seed)
{
	if (length == sizeof(uint64_t))
		return bg_hash_u64(bg_load_le64(key), seed);
	/* The same function, of which only the part for short keys is worth inlining. */
	return length <= 128 ? XXH3_64bits_withSeed(key, length, seed)
			     : bg_hash_long(key, length, seed);
}

BG_ALWAYS_INLINE uint64_t bg_batch_hash(struct bg_batch batch, size_t index)
{
	const struct bg_filter_key *strings = batch.keys;
	const uint64_t *words = batch.keys;

	if (batch.type == BG_BATCH_STRINGS)
		return bg_hash_bytes(strings[index].data, strings[index].length, batch.seed);
	return batch.type == BG_BATCH_INTEGERS ? bg_hash_u64(words[index], batch.seed)
					       : words[index];
}

static inline struct bg_batch bg_batch_as(struct bg_batch batch, enum bg_batch_type type)
{
	batch.type = type;
	return batch;
}

/* Calls an inlined `loop` through a copy of it for each type of batch. */
#define BG_SPECIALISED(loop, batch, ...)                                    \
	((batch).type == BG_BATCH_STRINGS                                   \
		 ? loop(bg_batch_as(batch, BG_BATCH_STRINGS), __VA_ARGS__)  \
	 : (batch).type == BG_BATCH_INTEGERS                                \
		 ? loop(bg_batch_as(batch, BG_BATCH_INTEGERS), __VA_ARGS__) \
		 : loop(bg_batch_as(batch, BG_BATCH_HASHES), __VA_ARGS__))
