/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The false-positive rate of every layout, and the search that sizes one from it. */

#include <stdint.h>

/* The rate with `keys` in a table of `cells`. It must fall as the cells grow. */
typedef double bg_rate_formula(uint64_t keys, uint64_t cells, uint32_t hashes);

/* Cells are bits or counters. */
double bg_rate_classic(uint64_t keys, uint64_t cells, uint32_t hashes);
/* Cells are 64-bit words, in which a key's bits may coincide. At most 8 hashes. */
double bg_rate_word(uint64_t keys, uint64_t cells, uint32_t hashes);
/* Cells are blocks of `lanes` 32-bit lanes, with one bit of a key in each. At most 8 lanes. */
double bg_rate_split(uint64_t keys, uint64_t cells, uint32_t lanes);
/* Cells are buckets, of which a lookup reads two. */
double bg_rate_cuckoo(uint64_t keys, uint64_t cells, uint32_t fingerprint_bits);

/* The fewest cells, from 1 to `limit`, that meet `rate`. `limit` when none do. */
uint64_t bg_cells_for_rate(bg_rate_formula *formula, uint64_t keys, uint32_t hashes, double rate,
			   uint64_t limit);

/* How many keys it takes to fill that share of `bits`. */
double bg_keys_for_fill(double fill_ratio, double bits, uint32_t hashes);
