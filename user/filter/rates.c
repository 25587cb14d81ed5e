/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "filter/rates.h"

#include <math.h>

enum { PROBES_MAX = 8, WORD_BITS = 64, LANE_BITS = 32 };

/* Goel and Gupta's upper bound. The textbook formula is its limit, and too low for small tables. */
double bg_rate_classic(uint64_t keys, uint64_t cells, uint32_t hashes)
{
	if (cells < 2)
		return 1;
	return pow(-expm1(-(keys + 0.5) * hashes / (cells - 1)), hashes);
}

/* The chance that any key sets one of some bits of a block, if a key in that block has `chance`. */
static double touched(uint64_t keys, uint64_t blocks, double chance)
{
	return -expm1(keys * log1p(-chance / blocks));
}

/*
 * The chance that `bits` given bits are all set, by inclusion and exclusion, where any[i] is the
 * chance that at least one of i bits is. This is exact, with no sum over the loads of blocks.
 */
static double all_set(const double *any, uint32_t bits)
{
	double sum = 0, ways = -1;

	for (uint32_t i = 1; i <= bits; i++) {
		ways *= -(double)(bits - i + 1) / i;
		sum += ways * any[i];
	}
	return fmax(sum, 0);
}

double bg_rate_word(uint64_t keys, uint64_t cells, uint32_t hashes)
{
	/* distinct[n] is the chance that a key's draws make exactly n different bits. */
	double distinct[PROBES_MAX + 1] = {1}, any[PROBES_MAX + 1] = {0}, rate = 0;

	for (uint32_t draw = 1; draw <= hashes; draw++) {
		for (uint32_t n = draw; n; n--)
			distinct[n] = (distinct[n] * n + distinct[n - 1] * (WORD_BITS - n + 1)) /
				      WORD_BITS;
		distinct[0] = 0;
	}
	for (uint32_t n = 1; n <= hashes; n++) {
		any[n] = touched(keys, cells, 1 - pow(1 - (double)n / WORD_BITS, hashes));
		rate += distinct[n] * all_set(any, n);
	}
	return rate;
}

double bg_rate_split(uint64_t keys, uint64_t cells, uint32_t lanes)
{
	double any[PROBES_MAX + 1] = {0};

	for (uint32_t n = 1; n <= lanes; n++)
		any[n] = touched(keys, cells, 1 - pow(1 - 1.0 / LANE_BITS, n));
	/* All of a key's bits come from 32 bits of its hash, which another key may share. */
	return fmin(1, all_set(any, lanes) + touched(keys, cells, 0x1p-32));
}

double bg_rate_cuckoo(uint64_t keys, uint64_t cells, uint32_t fingerprint_bits)
{
	/* Zero marks an empty slot, so it is no fingerprint. */
	return -expm1(2.0 * keys / cells * log1p(-1 / (ldexp(1, fingerprint_bits) - 1)));
}

uint64_t bg_cells_for_rate(bg_rate_formula *formula, uint64_t keys, uint32_t hashes, double rate,
			   uint64_t limit)
{
	uint64_t low = 1, high = limit;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (formula(keys, middle, hashes) <= rate)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

double bg_keys_for_fill(double fill_ratio, double bits, uint32_t hashes)
{
	/* A full table would give infinity. */
	return -log1p(-fmin(fill_ratio, 1 - 0.5 / bits)) * bits / hashes;
}
