/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* A gate is a Bloom filter whose keys each set a few bits of one 64-bit word. */

#include "datapath/base/types.h"

enum { BG_GATE_HASHES_MAX = 8 };

/* A bijection in which every input bit reaches the upper half. Key it by mixing in a seed. */
BG_INLINE __u64 bg_mix(__u64 value)
{
	value *= 0x9e3779b97f4a7c15ULL;
	value ^= value >> 32;
	return value * 0xd6e8feb86659fd93ULL;
}

/* Maps the upper half of a hash onto 0 to count - 1. */
BG_INLINE __u64 bg_scale(__u64 hash, __u32 count)
{
	return (hash >> 32) * count >> 32;
}

/* Bits that are independent of the upper half of `hash`. The upper ones are the best. */
BG_INLINE __u64 bg_rehash(__u64 hash)
{
	return (hash ^ hash >> 32) * 0xca5a826395121157ULL;
}

/* The bits that a key sets in word bg_scale(hash, words). They may coincide. */
BG_INLINE __u64 bg_gate_mask(__u64 hash, __u32 hashes)
{
	__u64 bits = bg_rehash(hash);
	__u64 mask = 1ULL << (bits >> 58);

	for (__u32 i = 1; i < BG_GATE_HASHES_MAX && i < hashes; i++)
		mask |= 1ULL << (bits >> (58 - 6 * i) & 63);
	return mask;
}

/* Whether the word has every bit of bg_gate_mask(), in half the instructions. */
BG_INLINE bool bg_gate_word_holds(__u64 word, __u64 hash, __u32 hashes)
{
	__u64 bits = bg_shift_right(bg_rehash(hash), 64 - 6 * hashes);
	__u64 all = bg_shift_right(word, bits);

#pragma GCC unroll 8
	for (__u32 i = 1; i < BG_GATE_HASHES_MAX; i++) {
		if (i >= hashes)
			break;
		bits >>= 6;
		all &= bg_shift_right(word, bits);
	}
	return all & 1;
}
