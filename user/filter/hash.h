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

static inline uint64_t bg_hash_bytes(const void *key, size_t length, uint64_t seed)
{
	if (length == sizeof(uint64_t))
		return bg_hash_u64(bg_load_le64(key), seed);
	return XXH3_64bits_withSeed(key, length, seed);
}
