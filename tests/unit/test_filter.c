/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <errno.h>
#include <math.h>

#include "filter/layers.h"
#include "support/filters.h"

static void classic_sizing_matches_the_textbook(void **state bg_unused)
{
	struct bg_filter_options options = {BG_FILTER_BLOOM, 1000000, 0.01};
	struct bg_filter_shape shape;

	assert_int_equal(bg_filter_plan(&options, &shape), 0);
	assert_int_equal(lround(shape.bits / 1e5), 96);
	assert_int_equal(shape.hashes, 7);
}

static void options_out_of_range_are_refused(void **state bg_unused)
{
	const struct bg_filter_options bad[] = {
		{BG_FILTER_KINDS, 10, 0.01},  {BG_FILTER_BLOOM, BG_FILTER_KEYS_MAX + 1, 0.01},
		{BG_FILTER_BLOOM, 10, 0},     {BG_FILTER_BLOOM, 10, 1},
		{BG_FILTER_BLOOM, 10, 1e-10}, {BG_FILTER_BLOOM, 10, NAN},
	};
	struct bg_filter *filter;

	for (size_t i = 0; i < bg_count_of(bad); i++)
		assert_int_equal(bg_filter_new(&filter, &bad[i]), -EINVAL);
}

static void every_size_and_rate_holds_its_capacity(void **state bg_unused)
{
	static const double rates[] = {0.99, 0.3, 0.03, 0.01, 1e-3, 1e-4, 1e-5, 1e-7, 1e-9};

	for (int kind = 0; kind < BG_FILTER_KINDS; kind++) {
		for (size_t i = 0; i < bg_count_of(rates); i++) {
			for (uint64_t keys = 0; keys < 8000; keys += keys / 3 + 1) {
				bg_autofilter struct bg_filter *filter =
					bg_test_filter(kind, keys, rates[i]);

				assert_true(bg_filter_describe(filter).shape.expected_rate <=
					    rates[i]);
				bg_test_filter_add(filter, keys << 20, keys);
				assert_int_equal(bg_test_filter_hits(filter, keys << 20, keys),
						 keys);
			}
		}
	}
}

static void measured_rates_agree_with_the_predicted(void **state bg_unused)
{
	enum { KEYS = 50000, PROBES = 400000 };
	static const double rates[] = {0.1, 0.01, 5e-4};

	for (int kind = 0; kind < BG_FILTER_KINDS; kind++) {
		for (size_t i = 0; i < bg_count_of(rates); i++) {
			bg_autofilter struct bg_filter *filter =
				bg_test_filter(kind, KEYS, rates[i]);
			struct bg_filter_health health;
			uint64_t hits;

			bg_test_filter_add(filter, 0, KEYS);
			health = bg_filter_measure(filter);
			hits = bg_test_filter_hits(filter, BG_ABSENT, PROBES);
			bg_assert_count_near(hits, health.predicted_rate * PROBES, 0.01);
			bg_assert_count_near(
				hits, bg_filter_describe(filter).shape.expected_rate * PROBES,
				0.05);
			bg_assert_count_near(health.estimated_keys, KEYS, 0.005);
		}
	}
}

/* Adds, removes, growth, copying, storing and viewing, in random order, beside a tally. */
static void run_random_history(enum bg_filter_kind kind, double rate, unsigned seed)
{
	enum { UNIVERSE = 600, STEPS = 6000 };
	struct bg_filter *filter = bg_test_filter(kind, kind == BG_FILTER_SCALABLE ? 5 : 900, rate);
	unsigned held[UNIVERSE] = {0};

	for (int step = 1; step <= STEPS; step++) {
		/* Low keys come often, so that some of them saturate. */
		uint64_t key = rand_r(&seed) % (rand_r(&seed) % 8 ? UNIVERSE : 4);

		if (rand_r(&seed) % 5 < 3)
			held[key] += !bg_filter_add_u64(filter, key);
		else if (held[key])
			held[key] -= !bg_filter_remove_u64(filter, key);
		if (step % 500 == 0) {
			bg_autofree uint8_t *bytes = bg_test_filter_bytes(filter);
			bg_autofilter struct bg_filter *view = NULL;

			assert_int_equal(
				bg_filter_view(&view, bytes, bg_filter_stored_size(filter), NULL),
				0);
			bg_filter_free(filter);
			assert_int_equal(bg_filter_copy(&filter, view), 0);
		}
		for (key = 0; step % 100 == 0 && key < UNIVERSE; key++)
			assert_true(!held[key] || bg_filter_contains_u64(filter, key));
	}
	bg_filter_free(filter);
}

static void no_history_gives_a_false_negative(void **state bg_unused)
{
	for (int kind = 0; kind < BG_FILTER_KINDS; kind++)
		for (unsigned seed = 1; seed <= 8; seed++)
			run_random_history(kind, pow(10, -(double)seed), seed);
}

static void removing_every_key_empties_the_filter(void **state bg_unused)
{
	for (int kind = 0; kind < BG_FILTER_KINDS; kind++) {
		bg_autofilter struct bg_filter *filter = bg_test_filter(kind, 3000, 0.01);
		bg_autofilter struct bg_filter *empty = bg_test_filter(kind, 3000, 0.01);

		bg_test_filter_add(filter, 0, 3000);
		if (kind != BG_FILTER_COUNTING && kind != BG_FILTER_CUCKOO) {
			assert_int_equal(bg_filter_remove_u64(filter, 0), -ENOTSUP);
			continue;
		}
		for (uint64_t key = 0; key < 3000; key++)
			assert_int_equal(bg_filter_remove_u64(filter, key), 0);
		assert_int_equal(bg_filter_remove_u64(filter, 0), -ENOENT);
		bg_assert_filters_equal(filter, empty);
	}
}

/* The keys have every length from 0 to 299, some repeat, and there are too many for a cuckoo. */
static void batches_equal_single_calls(void **state bg_unused)
{
	enum { KEYS = 5000 };
	static struct bg_filter_key keys[KEYS];
	static uint8_t text[KEYS + 300];
	static bool found[KEYS];
	unsigned seed = 1;

	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = rand_r(&seed);
	for (size_t i = 0; i < KEYS; i++)
		keys[i] = i % 7 == 6 ? keys[i - 3] : (struct bg_filter_key){text + i, i % 300};
	for (int kind = 0; kind < BG_FILTER_KINDS; kind++) {
		bg_autofilter struct bg_filter *single = bg_test_filter(kind, 1200, 0.02);
		bg_autofilter struct bg_filter *batch = bg_test_filter(kind, 1200, 0.02);
		size_t added, next = 0, hits;
		int result = bg_filter_add_many(batch, keys, 4000, &added);

		assert_int_equal(result, kind == BG_FILTER_CUCKOO ? -ENOSPC : 0);
		while (next < 4000 && !bg_filter_add(single, keys[next].data, keys[next].length))
			next++;
		assert_int_equal(added, next);
		bg_assert_filters_equal(single, batch);
		hits = bg_filter_contains_many(batch, keys, KEYS, found);
		for (size_t i = 0; i < KEYS; i++) {
			assert_int_equal(found[i],
					 bg_filter_contains(single, keys[i].data, keys[i].length));
			hits -= found[i];
		}
		assert_int_equal(hits, 0);
	}
}

static void an_integer_is_its_little_endian_bytes(void **state bg_unused)
{
	bg_autofilter struct bg_filter *filter = bg_test_filter(BG_FILTER_BLOOM, 10, 1e-6);

	assert_int_equal(bg_filter_add_u64(filter, 0x0807060504030201), 0);
	assert_true(bg_filter_contains(filter, "\1\2\3\4\5\6\7\10", 8));
	assert_false(bg_filter_contains(filter, "\1\2\3\4\5\6\7", 7));
}

static void avx2_and_portable_code_give_the_same_bits(void **state bg_unused)
{
	bg_autofilter struct bg_filter *chosen = bg_test_filter(BG_FILTER_BLOCKED, 20000, 0.01);
	bg_autofilter struct bg_filter *portable = bg_test_filter(BG_FILTER_BLOCKED, 20000, 0.01);

	if (chosen->layers->layout == &bg_layout_blocks)
		skip();
	portable->layers->layout = &bg_layout_blocks;
	bg_test_filter_add(chosen, 0, 20000);
	bg_test_filter_add(portable, 0, 20000);
	bg_assert_filters_equal(chosen, portable);
	assert_int_equal(bg_test_filter_hits(portable, 0, 200000),
			 bg_test_filter_hits(chosen, 0, 200000));
}

static void a_union_equals_adding_both_halves(void **state bg_unused)
{
	for (int kind = 0; kind < BG_FILTER_KINDS; kind++) {
		bg_autofilter struct bg_filter *left = bg_test_filter(kind, 2001, 0.01);
		bg_autofilter struct bg_filter *right = bg_test_filter(kind, 2001, 0.01);
		bg_autofilter struct bg_filter *whole = bg_test_filter(kind, 2001, 0.01);
		bg_autofilter struct bg_filter *larger = bg_test_filter(kind, 3000, 0.01);
		bg_autofilter struct bg_filter *reseeded = NULL;

		if (kind == BG_FILTER_SCALABLE || kind == BG_FILTER_CUCKOO) {
			assert_int_equal(bg_filter_union(left, right), -ENOTSUP);
			continue;
		}
		bg_test_filter_add(left, 0, 1000);
		bg_test_filter_add(right, 1000, 1000);
		bg_test_filter_add(whole, 0, 2000);
		assert_int_equal(bg_filter_union(left, right), 0);
		bg_assert_filters_equal(left, whole);
		assert_int_equal(bg_filter_union(left, larger), -EINVAL);
		assert_int_equal(
			bg_filter_new(&reseeded, &(struct bg_filter_options){kind, 2001, 0.01}), 0);
		assert_int_equal(bg_filter_union(left, reseeded), -EINVAL);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(classic_sizing_matches_the_textbook),
		cmocka_unit_test(options_out_of_range_are_refused),
		cmocka_unit_test(every_size_and_rate_holds_its_capacity),
		cmocka_unit_test(measured_rates_agree_with_the_predicted),
		cmocka_unit_test(no_history_gives_a_false_negative),
		cmocka_unit_test(removing_every_key_empties_the_filter),
		cmocka_unit_test(batches_equal_single_calls),
		cmocka_unit_test(an_integer_is_its_little_endian_bytes),
		cmocka_unit_test(avx2_and_portable_code_give_the_same_bits),
		cmocka_unit_test(a_union_equals_adding_both_halves),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
