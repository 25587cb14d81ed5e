/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "compile/intervals.h"

#include "base/scope.h"

typedef bg_verdict_pair combine_fn(bg_verdict_pair a, bg_verdict_pair b);

bg_verdict_pair bg_list_verdict_pair(const struct bg_compile_list *list)
{
	return bg_verdict_pair_of(list->direction == BG_DIRECTION_TO ? 0 : list->ruling,
				  list->direction == BG_DIRECTION_FROM ? 0 : list->ruling);
}

/* Every range has the same outcome, and none starts before an earlier one. */
static bool cover(bg_intervals *steps, enum bg_family family, struct bg_range range,
		  bg_verdict_pair outcome)
{
	const struct bg_interval *end = steps->count ? &steps->items[steps->count - 1] : NULL;

	if (end && (end->outcome || bg_number_of(end->start) > range.last))
		return true;
	if (end && bg_number_of(end->start) >= range.first)
		steps->count--;
	else if (!bg_array_push(steps, (struct bg_interval){bg_address_of(range.first), outcome}))
		return false;
	return range.last == bg_highest_address(bg_kind_of(family)) ||
	       bg_array_push(steps, (struct bg_interval){bg_address_of(range.last + 1), 0});
}

/* Replaces `a` with the combination of both. */
static bool combine(bg_intervals *a, const bg_intervals *b, combine_fn *how)
{
	bg_intervals out = {0};
	size_t i = 0, j = 0;
	bg_verdict_pair last = 0;

	if (!b->count)
		return true;
	if (!bg_array_reserve(&out, a->count + b->count))
		return false;
	while (i < a->count || j < b->count) {
		bool a_is_next =
			j == b->count || (i < a->count && bg_number_of(a->items[i].start) <
								  bg_number_of(b->items[j].start));
		struct bg_address at = a_is_next ? a->items[i].start : b->items[j].start;
		bg_verdict_pair outcome = how(bg_intervals_advance(a, &i, bg_number_of(at)),
					      bg_intervals_advance(b, &j, bg_number_of(at)));

		if (outcome != last)
			out.items[out.count++] = (struct bg_interval){at, outcome};
		last = outcome;
	}
	free(a->items);
	*a = out;
	return true;
}

static bg_verdict_pair strongest(bg_verdict_pair a, bg_verdict_pair b)
{
	return bg_verdict_pair_max(a, b);
}

static bg_verdict_pair unless(bg_verdict_pair a, bg_verdict_pair b)
{
	return b ? 0 : a;
}

int bg_intervals_of_exceptions(bg_intervals *out, const struct bg_compile_list *list,
			       enum bg_family family, struct bg_error *err)
{
	const struct bg_rule_set *set = &list->segment->exceptions;
	bg_autoarray bg_intervals singles = {0};
	bool ok = true;

	for (size_t i = 0; ok && i < bg_range_count(set, family); i++)
		ok = cover(out, family, bg_range_at(set, family, i), 1);
	for (size_t i = 0; ok && i < bg_single_count(set, family); i++) {
		bg_u128 address = bg_single_at(set, family, i);

		ok = cover(&singles, family, (struct bg_range){address, address}, 1);
	}
	return ok && combine(out, &singles, strongest) ? 0 : bg_fail_memory(err);
}

/* Adds a rule that loses something. Its pieces may start after later rules, so they are merged. */
static bool add_trimmed(bg_intervals *trimmed, enum bg_family family, struct bg_range rule,
			bg_verdict_pair outcome, struct bg_subnets subnets)
{
	bg_autoarray bg_intervals pieces = {0};
	struct bg_exclusion loss;

	if (!cover(&pieces, family, rule, outcome))
		return false;
	for (size_t at = 0;
	     bg_range_next_exclusion(bg_kind_of(family), rule, subnets, &at, &loss);) {
		bg_autoarray bg_intervals lost = {0};

		if (!cover(&lost, family, loss.range, 1) || !combine(&pieces, &lost, unless))
			return false;
	}
	return combine(trimmed, &pieces, strongest);
}

static bool flatten_list(bg_intervals *out, const struct bg_compile_list *list,
			 enum bg_family family, struct bg_subnets subnets)
{
	const struct bg_rule_set *set = &list->segment->rules;
	bg_verdict_pair outcome = bg_list_verdict_pair(list);
	bg_autoarray bg_intervals trimmed = {0};
	bool ok = true;

	for (size_t i = 0; ok && i < bg_range_count(set, family); i++) {
		struct bg_range rule = bg_range_at(set, family, i);
		struct bg_exclusion loss;
		size_t at = 0;

		if (list->guarded &&
		    bg_range_next_exclusion(bg_kind_of(family), rule, subnets, &at, &loss))
			ok = add_trimmed(&trimmed, family, rule, outcome, subnets);
		else
			ok = cover(out, family, rule, outcome);
	}
	return ok && combine(out, &trimmed, strongest);
}

/* Halving keeps the work at n log(lists). */
static bool flatten_lists(bg_intervals *out, const struct bg_compile_input *input,
			  const bg_intervals *exceptions, enum bg_family family, size_t first,
			  size_t count)
{
	bg_autoarray bg_intervals other = {0};

	if (count == 1)
		return flatten_list(out, &input->lists[first], family, input->subnets) &&
		       combine(out, &exceptions[first], unless);
	return flatten_lists(out, input, exceptions, family, first, count / 2) &&
	       flatten_lists(&other, input, exceptions, family, first + count / 2,
			     count - count / 2) &&
	       combine(out, &other, strongest);
}

int bg_intervals_of_lists(bg_intervals *out, const struct bg_compile_input *input,
			  const bg_intervals *exceptions, enum bg_family family,
			  struct bg_error *err)
{
	if (input->list_count &&
	    !flatten_lists(out, input, exceptions, family, 0, input->list_count))
		return bg_fail_memory(err);
	return 0;
}
