/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "filter/gate.h"

#include <math.h>
#include <stdlib.h>

#include "datapath/base/gate.h"
#include "filter/counters.h"
#include "filter/rates.h"

enum { WORD_BITS = 64 };

/* words_with[n] is the number of words that have n bits set. */
struct census {
	uint32_t words_with[WORD_BITS + 1];
};

struct bg_counting_gate {
	uint64_t *words;
	struct bg_gate_shape shape;
	struct census census;
	uint8_t counters[];
};

struct bg_gate_shape bg_gate_shape_for(uint64_t keys, double rate)
{
	struct bg_gate_shape best = {UINT32_MAX, BG_GATE_HASHES_MAX};

	/* On a tie the fewest hashes win, since each one costs time on every packet. */
	for (uint32_t hashes = BG_GATE_HASHES_MAX; hashes; hashes--)
		if (bg_rate_word(keys, best.words, hashes) <= rate)
			best = (struct bg_gate_shape){
				bg_cells_for_rate(bg_rate_word, keys, hashes, rate, best.words),
				hashes};
	return best;
}

static struct bg_gate_health health_of(const struct census *census, struct bg_gate_shape shape)
{
	struct bg_gate_health health = {0};

	for (int bits = 1; bits <= WORD_BITS; bits++) {
		double fill = (double)bits / WORD_BITS, share;

		if (!census->words_with[bits])
			continue;
		share = (double)census->words_with[bits] / shape.words;
		health.fill_ratio += share * fill;
		health.predicted_rate += share * pow(fill, shape.hashes);
	}
	return health;
}

struct bg_gate_health bg_gate_measure(const uint64_t *words, struct bg_gate_shape shape)
{
	struct census census = {0};

	for (uint32_t i = 0; i < shape.words; i++)
		census.words_with[__builtin_popcountll(words[i])]++;
	return health_of(&census, shape);
}

struct bg_counting_gate *bg_counting_gate_new(uint64_t *words, struct bg_gate_shape shape)
{
	struct bg_counting_gate *gate =
		calloc(1, sizeof(*gate) + (size_t)shape.words * WORD_BITS / 2);

	if (!gate)
		return NULL;
	gate->words = words;
	gate->shape = shape;
	gate->census.words_with[0] = shape.words;
	return gate;
}

void bg_counting_gate_free(struct bg_counting_gate *gate)
{
	free(gate);
}

/* One store, so that the kernel never sees a word without the bits of the keys that stay. */
static void publish(struct bg_counting_gate *gate, uint64_t index, uint64_t word)
{
	gate->census.words_with[__builtin_popcountll(gate->words[index])]--;
	gate->census.words_with[__builtin_popcountll(word)]++;
	__atomic_store_n(&gate->words[index], word, __ATOMIC_RELEASE);
}

void bg_counting_gate_prefetch(const struct bg_counting_gate *gate, uint64_t hash)
{
	uint64_t index = bg_scale(hash, gate->shape.words);

	__builtin_prefetch(&gate->words[index], 1);
	__builtin_prefetch(&gate->counters[index * WORD_BITS / 2], 1);
}

void bg_counting_gate_add(struct bg_counting_gate *gate, uint64_t hash)
{
	uint64_t index = bg_scale(hash, gate->shape.words);
	uint64_t mask = bg_gate_mask(hash, gate->shape.hashes);

	for (uint64_t left = mask; left; left &= left - 1)
		bg_counter_add(gate->counters, index * WORD_BITS + __builtin_ctzll(left), 1);
	publish(gate, index, gate->words[index] | mask);
}

void bg_counting_gate_remove(struct bg_counting_gate *gate, uint64_t hash)
{
	uint64_t index = bg_scale(hash, gate->shape.words);
	uint64_t word = gate->words[index];

	for (uint64_t left = bg_gate_mask(hash, gate->shape.hashes); left; left &= left - 1)
		if (bg_counter_decrement(gate->counters, index * WORD_BITS + __builtin_ctzll(left)))
			word &= ~(left & -left);
	publish(gate, index, word);
}

struct bg_gate_health bg_counting_gate_health(const struct bg_counting_gate *gate)
{
	return health_of(&gate->census, gate->shape);
}
