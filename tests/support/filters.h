/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* For tests of the filter library. Keys are integers, and those from BG_ABSENT on are never added.
 */

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/scope.h"
#include "bloomgate/filter.h"

#define BG_ABSENT (UINT64_C(1) << 50)
#define bg_autofilter bg_scoped(bg_test_filter_release)

static inline void bg_test_filter_release(struct bg_filter **filter)
{
	bg_filter_free(*filter);
}

/* With a fixed seed, so that every run is the same. */
struct bg_filter *bg_test_filter(enum bg_filter_kind kind, uint64_t keys, double rate);
void bg_test_filter_add(struct bg_filter *filter, uint64_t first, uint64_t count);
uint64_t bg_test_filter_hits(const struct bg_filter *filter, uint64_t first, uint64_t count);
/* The caller frees the bytes. */
uint8_t *bg_test_filter_bytes(const struct bg_filter *filter);
void bg_assert_filters_equal(const struct bg_filter *one, const struct bg_filter *other);

/* A count of chance events: within four standard deviations, and `slack` as a share. */
void bg_assert_count_near(double count, double expected, double slack);
