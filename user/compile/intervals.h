/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Overlapping ranges, flattened into intervals that cover the addresses of one family. */

#include "compile/classes.h"

struct bg_interval {
	struct bg_address start;
	bg_class class;
};

/* Ascending, with no class twice in a row. The class before the first interval is zero. */
typedef bg_array(struct bg_interval) bg_intervals;

/* Where the list's exceptions apply. */
int bg_intervals_of_exceptions(bg_intervals *out, const struct bg_compile_list *list,
			       enum bg_family family, struct bg_error *err);
/* The ranges of all lists, less their exceptions. `exceptions` has one entry a list. */
int bg_intervals_of_lists(bg_intervals *out, const struct bg_compile_input *input,
			  struct bg_classes *classes, const bg_intervals *exceptions,
			  enum bg_family family, struct bg_error *err);

/* The class at an address. Calls that share a cursor, which starts at 0, must ascend. */
static inline bg_class bg_intervals_advance(const bg_intervals *intervals, size_t *cursor,
					    bg_u128 address)
{
	while (*cursor < intervals->count &&
	       bg_number_of(intervals->items[*cursor].start) <= address)
		++*cursor;
	return *cursor ? intervals->items[*cursor - 1].class : 0;
}

static inline size_t bg_host_address_count(const struct bg_rule_set *set, enum bg_family family)
{
	return family == BG_IPV4 ? set->single4_count : set->single6_count;
}

static inline bg_u128 bg_host_address_at(const struct bg_rule_set *set, enum bg_family family,
					 size_t i)
{
	return family == BG_IPV4 ? set->singles4[i] : set->singles6[i];
}

static inline size_t bg_range_count(const struct bg_rule_set *set, enum bg_family family)
{
	return family == BG_IPV4 ? set->range4_count : set->range6_count;
}

static inline struct bg_range bg_range_at(const struct bg_rule_set *set, enum bg_family family,
					  size_t i)
{
	if (family == BG_IPV4)
		return (struct bg_range){set->ranges4[i].first, set->ranges4[i].last};
	return (struct bg_range){set->ranges6[i].first, set->ranges6[i].last};
}
