/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Faults that other filter libraries have shipped. Three more need other parts: byte order is in
 * tests/system/test_library.py, and removed false positives and the observed rate in test_set.c.
 */

#include <errno.h>
#include <math.h>

#include "filter/layers.h"
#include "support/filters.h"

static void sizes_do_not_wrap_at_32_bits(void **state bg_unused)
{
	for (int kind = 0; kind < BG_FILTER_KINDS; kind++) {
		struct bg_filter_shape smaller = {0}, shape;

		for (uint64_t keys = 1 << 20; keys <= BG_FILTER_KEYS_MAX; keys *= 2) {
			struct bg_filter_options options = {kind, keys, 0.01};

			assert_int_equal(bg_filter_plan(&options, &shape), 0);
			assert_true(shape.bits > 1.98 * smaller.bits);
			smaller = shape;
		}
	}
}

static uint64_t bytes_in_use(const uint8_t *bytes, size_t size)
{
	uint64_t used = 0;

	for (size_t i = 0; i < size; i++)
		used += bytes[i] != 0;
	return used;
}

static void keys_spread_over_2_to_the_33_bits(void **state bg_unused)
{
	static const enum bg_filter_kind kinds[] = {BG_FILTER_BLOOM, BG_FILTER_BLOCKED,
						    BG_FILTER_CUCKOO};

	for (size_t i = 0; i < bg_count_of(kinds); i++) {
		bg_autofilter struct bg_filter *filter = bg_test_filter(kinds[i], 900000000, 0.01);
		uint64_t size = bg_table_size(filter->layers), used[8], total = 0;

		assert_true(size * 8 > UINT64_C(1) << 33);
		bg_test_filter_add(filter, 0, 1000000);
		assert_int_equal(bg_test_filter_hits(filter, 0, 100000), 100000);
		for (int part = 0; part < 8; part++)
			total += used[part] =
				bytes_in_use(filter->layers->bytes + size / 8 * part, size / 128);
		for (int part = 0; part < 8; part++)
			bg_assert_count_near(used[part], total / 8.0, 0.03);
	}
}

/* A 32-bit hash could not get below 0.47% here. Seven bytes take the path of strings. */
static void twenty_million_keys_meet_a_low_rate(void **state bg_unused)
{
	enum { KEYS = 20000000, PROBES = 2000000, BATCH = 1000 };
	bg_autofilter struct bg_filter *filter = bg_test_filter(BG_FILTER_BLOCKED, KEYS, 1e-4);
	struct bg_filter_key keys[BATCH];
	uint64_t values[BATCH], hits = 0;
	bool found[BATCH];

	for (int i = 0; i < BATCH; i++)
		keys[i] = (struct bg_filter_key){&values[i], 7};
	for (uint64_t next = 0; next < KEYS + PROBES;) {
		for (int i = 0; i < BATCH; i++)
			values[i] = htole64(next++);
		if (next <= KEYS)
			assert_int_equal(bg_filter_add_many(filter, keys, BATCH, NULL), 0);
		else
			hits += bg_filter_contains_many(filter, keys, BATCH, found);
	}
	bg_assert_count_near(hits, PROBES * 1e-4, 0);
}

static void small_filters_meet_a_tiny_rate(void **state bg_unused)
{
	static const enum bg_filter_kind kinds[] = {BG_FILTER_BLOOM, BG_FILTER_BLOCKED,
						    BG_FILTER_CUCKOO};

	for (size_t i = 0; i < bg_count_of(kinds); i++) {
		uint64_t hits = 0;

		for (uint64_t round = 0; round < 100; round++) {
			bg_autofilter struct bg_filter *filter =
				bg_test_filter(kinds[i], 100, 1e-6);

			bg_test_filter_add(filter, round * 100, 100);
			hits += bg_test_filter_hits(filter, BG_ABSENT + round * 100000, 100000);
		}
		assert_in_range(hits, 0, 22);
	}
}

static void full_counters_stay_full(void **state bg_unused)
{
	bg_autofilter struct bg_filter *filter = bg_test_filter(BG_FILTER_COUNTING, 1000, 0.01);

	bg_test_filter_add(filter, 0, 1000);
	for (int step = 0; step < 32; step++) {
		assert_int_equal(step < 16 ? bg_filter_add_u64(filter, 5000)
					   : bg_filter_remove_u64(filter, 5000),
				 0);
		assert_true(bg_filter_contains_u64(filter, 5000));
		assert_int_equal(bg_test_filter_hits(filter, 0, 1000), 1000);
	}
}

static void a_failed_cuckoo_insert_loses_nothing(void **state bg_unused)
{
	bg_autofilter struct bg_filter *filter = bg_test_filter(BG_FILTER_CUCKOO, 10000, 0.01);
	uint64_t leading = 0, later[1000], refused = 0, accepted = 0;

	while (!bg_filter_add_u64(filter, leading))
		leading++;
	assert_true(leading >= 10000);
	for (uint64_t key = leading + 1; key <= leading + 1000; key++) {
		int result = bg_filter_add_u64(filter, key);

		if (result)
			refused += result == -ENOSPC;
		else
			later[accepted++] = key;
	}
	assert_int_equal(refused + accepted, 1000);
	assert_true(refused > 500);
	assert_int_equal(bg_test_filter_hits(filter, 0, leading), leading);
	for (uint64_t i = 0; i < accepted; i++)
		assert_true(bg_filter_contains_u64(filter, later[i]));
}

static void repeats_neither_jam_nor_inflate(void **state bg_unused)
{
	for (int kind = 0; kind < BG_FILTER_KINDS; kind++) {
		bg_autofilter struct bg_filter *filter = bg_test_filter(kind, 30, 0.01);
		size_t size = bg_filter_stored_size(filter);

		for (int i = 0; i < 40; i++)
			assert_int_equal(bg_filter_add(filter, "again", 5), 0);
		bg_test_filter_add(filter, 0, 20);
		assert_int_equal(bg_filter_stored_size(filter), size);
		for (int i = 0; i < 39; i++)
			bg_filter_remove(filter, "again", 5);
		assert_true(bg_filter_contains(filter, "again", 5));
		assert_int_equal(bg_test_filter_hits(filter, 0, 20), 20);
	}
}

static void removing_one_of_two_alike_keys_leaves_the_other(void **state bg_unused)
{
	bg_autofilter struct bg_filter *filter = bg_test_filter(BG_FILTER_CUCKOO, 100, 0.05);
	uint64_t twin = 1;

	bg_test_filter_add(filter, 0, 1);
	while (!bg_filter_contains_u64(filter, twin))
		twin++;
	bg_test_filter_add(filter, twin, 1);
	assert_int_equal(bg_filter_remove_u64(filter, 0), 0);
	assert_true(bg_filter_contains_u64(filter, twin));
	assert_int_equal(bg_filter_remove_u64(filter, twin), 0);
	assert_false(bg_filter_contains_u64(filter, twin));
}

static void ten_layers_stay_under_the_rate(void **state bg_unused)
{
	bg_autofilter struct bg_filter *filter = bg_test_filter(BG_FILTER_SCALABLE, 500, 0.01);
	double bound = 0;

	bg_test_filter_add(filter, 0, 500 * 1023);
	assert_int_equal(bg_filter_describe(filter).layers, 10);
	assert_in_range(bg_test_filter_hits(filter, BG_ABSENT, 200000), 1000, 2000);
	for (uint32_t i = 0; i < BG_LAYERS_MAX; i++) {
		struct bg_table layer = bg_layer_plan(&filter->options, i);

		bound += layer.layout->rate(layer.capacity, layer.cells, layer.width);
	}
	assert_true(bound <= 0.01);
}

static void blocks_are_sized_by_their_own_formula(void **state bg_unused)
{
	bg_autofilter struct bg_filter *filter = bg_test_filter(BG_FILTER_BLOCKED, 500000, 0.01);

	assert_int_equal(lround(bg_filter_describe(filter).shape.bits / 50000.0), 105);
	bg_test_filter_add(filter, 0, 500000);
	bg_assert_count_near(bg_test_filter_hits(filter, BG_ABSENT, 2000000), 20000, 0.01);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_do_not_wrap_at_32_bits),
		cmocka_unit_test(keys_spread_over_2_to_the_33_bits),
		cmocka_unit_test(twenty_million_keys_meet_a_low_rate),
		cmocka_unit_test(small_filters_meet_a_tiny_rate),
		cmocka_unit_test(full_counters_stay_full),
		cmocka_unit_test(a_failed_cuckoo_insert_loses_nothing),
		cmocka_unit_test(repeats_neither_jam_nor_inflate),
		cmocka_unit_test(removing_one_of_two_alike_keys_leaves_the_other),
		cmocka_unit_test(ten_layers_stay_under_the_rate),
		cmocka_unit_test(blocks_are_sized_by_their_own_formula),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
