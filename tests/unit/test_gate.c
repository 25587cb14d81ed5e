/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/base/gate.h"
#include "filter/gate.h"
#include "filter/hash.h"
#include "support/filters.h"

static bool passes(const uint64_t *words, struct bg_gate_shape shape, uint64_t key)
{
	uint64_t hash = bg_hash_u64(key, 1), mask = bg_gate_mask(hash, shape.hashes);

	return (words[bg_scale(hash, shape.words)] & mask) == mask;
}

static void shapes_follow_the_formula_for_words(void **state bg_unused)
{
	assert_int_equal(bg_gate_shape_for(0, 0.01).words, 1);
	assert_int_equal(bg_gate_shape_for(640000, 0.01).words / 1000, 121);
	assert_int_equal(bg_gate_shape_for(640000, 0.01).hashes, 5);
	assert_int_equal((bg_gate_shape_for(640000, 0.001).words + 500) / 1000, 240);
	assert_int_equal(bg_gate_shape_for(640000, 0.001).hashes, 7);
	assert_int_equal(bg_gate_shape_for(UINT64_C(1) << 40, 0.01).words, UINT32_MAX);
}

static void a_full_gate_meets_its_rate(void **state bg_unused)
{
	enum { KEYS = 100000, PROBES = 1000000 };
	struct bg_gate_shape shape = bg_gate_shape_for(KEYS, 0.01);
	bg_autofree uint64_t *words = calloc(shape.words, sizeof(*words));
	struct bg_counting_gate *gate = bg_counting_gate_new(words, shape);
	uint64_t hits = 0;

	for (uint64_t key = 0; key < KEYS; key++)
		bg_counting_gate_add(gate, bg_hash_u64(key, 1));
	for (uint64_t key = 0; key < PROBES; key++)
		hits += passes(words, shape, BG_ABSENT + key);
	bg_assert_count_near(hits, 0.01 * PROBES, 0.02);
	bg_assert_count_near(hits, bg_gate_measure(words, shape).predicted_rate * PROBES, 0);
	assert_true(bg_counting_gate_health(gate).predicted_rate ==
		    bg_gate_measure(words, shape).predicted_rate);
	bg_counting_gate_free(gate);
}

static void keys_leave_a_counting_gate_alone(void **state bg_unused)
{
	enum { KEYS = 500 };
	struct bg_gate_shape shape = bg_gate_shape_for(KEYS, 0.01);
	bg_autofree uint64_t *words = calloc(shape.words, sizeof(*words));
	struct bg_counting_gate *gate = bg_counting_gate_new(words, shape);

	for (uint64_t key = 0; key < KEYS; key++)
		bg_counting_gate_add(gate, bg_hash_u64(key, 1));
	for (uint64_t gone = 0; gone < KEYS; gone++) {
		for (uint64_t key = gone; key < KEYS; key++)
			assert_true(passes(words, shape, key));
		bg_counting_gate_remove(gate, bg_hash_u64(gone, 1));
	}
	assert_true(bg_gate_measure(words, shape).fill_ratio == 0);
	assert_true(bg_counting_gate_health(gate).fill_ratio == 0);

	for (int i = 0; i < 20; i++)
		bg_counting_gate_add(gate, bg_hash_u64(0, 1));
	for (int i = 0; i < 19; i++)
		bg_counting_gate_remove(gate, bg_hash_u64(0, 1));
	assert_true(passes(words, shape, 0));
	bg_counting_gate_free(gate);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shapes_follow_the_formula_for_words),
		cmocka_unit_test(a_full_gate_meets_its_rate),
		cmocka_unit_test(keys_leave_a_counting_gate_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
