/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "filter/hash.h"
#include "support/filters.h"

static struct bg_filter *sample(enum bg_filter_kind kind)
{
	struct bg_filter *filter = bg_test_filter(kind, kind == BG_FILTER_SCALABLE ? 8 : 50, 0.01);

	bg_test_filter_add(filter, 0, 50);
	return filter;
}

/* On an exact copy, so that the sanitizer sees a read past its end. */
static const char *refusal(const uint8_t *bytes, size_t size)
{
	bg_autofree uint8_t *copy = memcpy(malloc(size ?: 1), bytes, size);
	struct bg_filter *view = NULL;
	const char *reason = NULL;

	assert_int_equal(bg_filter_view(&view, copy, size, &reason), -EBADMSG);
	assert_null(view);
	assert_non_null(reason);
	return reason;
}

static void a_saved_filter_maps_and_loads(void **state bg_unused)
{
	char path[] = "/tmp/bloomgate-filter-XXXXXX";
	const char *reason;
	struct bg_filter *missing;

	close(mkstemp(path));
	for (int kind = 0; kind < BG_FILTER_KINDS; kind++) {
		bg_autofilter struct bg_filter *filter = sample(kind);
		bg_autofilter struct bg_filter *mapped = NULL;
		bg_autofilter struct bg_filter *loaded = NULL;

		assert_int_equal(bg_filter_save(filter, path), 0);
		assert_int_equal(bg_filter_map(&mapped, path, NULL), 0);
		assert_int_equal(bg_filter_load(&loaded, path, NULL), 0);
		bg_assert_filters_equal(mapped, filter);
		assert_int_equal(bg_test_filter_hits(mapped, 0, 50), 50);
		assert_int_equal(bg_filter_add_u64(mapped, 99), -EROFS);
		assert_int_equal(bg_filter_add_many_u64(mapped, &(uint64_t){99}, 1, NULL), -EROFS);
		bg_test_filter_add(loaded, 50, 10);
		bg_test_filter_add(filter, 50, 10);
		bg_assert_filters_equal(loaded, filter);
	}
	unlink(path);
	assert_int_equal(bg_filter_load(&missing, path, &reason), -ENOENT);
	assert_string_equal(reason, strerror(ENOENT));
}

static void a_view_needs_no_alignment(void **state bg_unused)
{
	for (int kind = 0; kind < BG_FILTER_KINDS; kind++) {
		bg_autofilter struct bg_filter *filter = sample(kind);
		size_t size = bg_filter_stored_size(filter);
		bg_autofree uint8_t *bytes = malloc(size + 1);
		bg_autofilter struct bg_filter *view = NULL;

		bg_filter_store(filter, bytes + 1);
		assert_int_equal(bg_filter_view(&view, bytes + 1, size, NULL), 0);
		assert_int_equal(bg_test_filter_hits(view, 0, 50), 50);
	}
}

static void a_full_disk_is_reported(void **state bg_unused)
{
	bg_autofilter struct bg_filter *filter = sample(BG_FILTER_BLOOM);
	bg_autoclose int fd = open("/dev/full", O_WRONLY);

	assert_int_equal(bg_filter_write(filter, fd), -ENOSPC);
}

static void every_flipped_bit_and_every_cut_is_refused(void **state bg_unused)
{
	for (int kind = 0; kind < BG_FILTER_KINDS; kind++) {
		bg_autofilter struct bg_filter *filter = sample(kind);
		bg_autofree uint8_t *bytes = bg_test_filter_bytes(filter);
		size_t size = bg_filter_stored_size(filter);

		for (size_t bit = 0; bit < size * 8; bit++) {
			bytes[bit / 8] ^= 1 << bit % 8;
			refusal(bytes, size);
			bytes[bit / 8] ^= 1 << bit % 8;
		}
		for (size_t cut = 8; cut < size; cut++)
			assert_string_equal(refusal(bytes, cut), "it is cut short");
	}
}

static void a_refusal_names_the_cause(void **state bg_unused)
{
	static const struct {
		size_t offset;
		const char *reason;
	} cases[] = {
		{0, "it is not a bloomgate filter"},
		{8, "its format version is not supported"},
		{48, "its header is damaged"},
		{130, "its contents do not match their checksum"},
	};
	bg_autofilter struct bg_filter *filter = sample(BG_FILTER_BLOOM);
	size_t size = bg_filter_stored_size(filter);
	bg_autofree uint8_t *bytes = calloc(size + 1, 1);

	for (size_t i = 0; i < bg_count_of(cases); i++) {
		bg_filter_store(filter, bytes);
		bytes[cases[i].offset]++;
		assert_string_equal(refusal(bytes, size), cases[i].reason);
	}
	bg_filter_store(filter, bytes);
	assert_string_equal(refusal(bytes, size + 1), "it has extra bytes at its end");
}

/* A writer with a bug gives wrong fields under a right checksum. */
static void no_header_leads_outside_the_bytes(void **state bg_unused)
{
	static const uint64_t values[] = {0, 1, 2, 3, 4, 7, 8, 32, 33, 64, 65, 1ULL << 32, -1ULL};
	size_t refused = 0;

	for (int kind = 0; kind < BG_FILTER_KINDS; kind++) {
		bg_autofilter struct bg_filter *filter = sample(kind);
		size_t head = 64 + 48 * bg_filter_describe(filter).layers;

		for (size_t i = 0; i < (head - 24) / 8 * bg_count_of(values); i++) {
			bg_autofree uint8_t *bytes = bg_test_filter_bytes(filter);
			bg_autofilter struct bg_filter *view = NULL;
			bg_autofilter struct bg_filter *copy = NULL;

			bg_store_le64(bytes + 24 + i / bg_count_of(values) * 8,
				      values[i % bg_count_of(values)]);
			bg_store_le64(bytes + 16, XXH3_64bits(bytes + 24, head - 24));
			if (bg_filter_view(&view, bytes, bg_filter_stored_size(filter), NULL)) {
				refused++;
				continue;
			}
			assert_true(bg_filter_measure(view).fill_ratio <= 1);
			assert_int_equal(bg_filter_copy(&copy, view), 0);
			if (!bg_filter_add_u64(copy, 99))
				assert_true(bg_filter_contains_u64(copy, 99));
		}
	}
	assert_true(refused > 400);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_saved_filter_maps_and_loads),
		cmocka_unit_test(a_view_needs_no_alignment),
		cmocka_unit_test(a_full_disk_is_reported),
		cmocka_unit_test(every_flipped_bit_and_every_cut_is_refused),
		cmocka_unit_test(a_refusal_names_the_cause),
		cmocka_unit_test(no_header_leads_outside_the_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
