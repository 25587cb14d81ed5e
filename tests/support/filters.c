/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "support/filters.h"

#include <math.h>
#include <string.h>

enum { BATCH = 3000 };

struct bg_filter *bg_test_filter(enum bg_filter_kind kind, uint64_t keys, double rate)
{
	struct bg_filter *filter = NULL;

	assert_int_equal(bg_filter_new(&filter, &(struct bg_filter_options){kind, keys, rate, 42}),
			 0);
	return filter;
}

static size_t next_batch(uint64_t *keys, uint64_t *next, uint64_t end)
{
	size_t count = 0;

	while (count < BATCH && *next < end)
		keys[count++] = (*next)++;
	return count;
}

void bg_test_filter_add(struct bg_filter *filter, uint64_t first, uint64_t count)
{
	uint64_t keys[BATCH], next = first;

	for (size_t size; (size = next_batch(keys, &next, first + count));)
		assert_int_equal(bg_filter_add_many_u64(filter, keys, size, NULL), 0);
}

uint64_t bg_test_filter_hits(const struct bg_filter *filter, uint64_t first, uint64_t count)
{
	uint64_t keys[BATCH], next = first, hits = 0;
	bool found[BATCH];

	for (size_t size; (size = next_batch(keys, &next, first + count));)
		hits += bg_filter_contains_many_u64(filter, keys, size, found);
	return hits;
}

uint8_t *bg_test_filter_bytes(const struct bg_filter *filter)
{
	uint8_t *bytes = malloc(bg_filter_stored_size(filter));

	assert_non_null(bytes);
	bg_filter_store(filter, bytes);
	return bytes;
}

void bg_assert_filters_equal(const struct bg_filter *one, const struct bg_filter *other)
{
	bg_autofree uint8_t *bytes = bg_test_filter_bytes(one);
	bg_autofree uint8_t *other_bytes = bg_test_filter_bytes(other);

	assert_int_equal(bg_filter_stored_size(one), bg_filter_stored_size(other));
	assert_int_equal(memcmp(bytes, other_bytes, bg_filter_stored_size(one)), 0);
}

void bg_assert_count_near(double count, double expected, double slack)
{
	if (!(fabs(count - expected) <= 4 * sqrt(expected) + slack * expected))
		fail_msg("counted %.1f where %.1f was expected", count, expected);
}
