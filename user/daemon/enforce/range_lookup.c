/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * A range can have 2^128 addresses, so the walk looks up one, and then skips as far as the interval
 * or the overlay's entry that gave the verdict. Only an allow can make a skipped address milder.
 */

#include "daemon/enforce/range_lookup.h"

#include <sys/param.h>

#include "compile/intervals.h"
#include "datapath/tables/address_lookup.h"

/* With a damaged allow list, no larger range is looked up address by address. */
enum { PROBES_MAX = 1 << 16 };

struct walk {
	struct bg_lookup *lookup;
	enum bg_rule_kind family;
	struct bg_range range;
	struct bg_range_verdict mildest;
};

static bg_u128 interval_start(const struct bg_image *image, enum bg_family family, size_t index)
{
	const void *interval = bg_image_at(image, image->addresses[family].intervals_offset +
							  index * bg_interval_size(family));

	if (family == BG_IPV4)
		return ((const struct bg_interval4 *)interval)->start;
	return bg_number_of(((const struct bg_interval6 *)interval)->start);
}

static bg_u128 end_of_interval(const struct bg_image *image, struct bg_host_address at)
{
	enum bg_family family = bg_family_of(at.family);
	size_t low = 1, count = image->addresses[family].intervals;

	for (size_t high = count + 1; low < high;) {
		size_t middle = (low + high) / 2;

		if (interval_start(image, family, middle) <= at.address)
			low = middle + 1;
		else
			high = middle;
	}
	return low > count ? bg_highest_address(at.family) : interval_start(image, family, low) - 1;
}

static bool note_end(const struct bg_match *match, void *end)
{
	*(bg_u128 *)end = match->rule->range.last;
	return true;
}

/* How far the cause of an address's verdict reaches. */
static bg_u128 end_of_cause(struct bg_lookup *lookup, struct bg_host_address at, uint32_t flags,
			    bg_verdict verdict)
{
	const struct bg_image *image = lookup->image;
	bg_class around = bg_find_range(image, bg_family_of(at.family), bg_address_of(at.address));
	bg_u128 end = at.address;
	struct bg_rule key;

	key.kind = at.family;
	key.range = (struct bg_range){at.address, at.address};
	if (bg_verdict_list(verdict) < BG_LIST_FIRST)
		bg_lookup_entries(lookup, &key, bg_verdict_list(verdict), note_end, &end);
	else if (bg_verdict_action(bg_decide(bg_row_of(image, lookup->policy, around), flags,
					     BG_SCOPE_EITHER)) == bg_verdict_action(verdict))
		end = end_of_interval(image, at);
	return end;
}

struct bg_range_verdict bg_range_if_banned(struct bg_lookup *lookup, const struct bg_rule *key)
{
	struct bg_range_verdict weakest = {0};

	for (struct bg_host_address at = {key->kind, key->range.first};; at.address++) {
		bg_verdict verdict = bg_lookup_address(lookup, at, BG_IS_BANNED);

		if (!weakest.verdict || verdict < weakest.verdict)
			weakest = (struct bg_range_verdict){verdict, at.address};
		if (bg_verdict_enforced(verdict))
			return weakest;
		at.address = end_of_cause(lookup, at, BG_IS_BANNED, verdict);
		if (at.address >= key->range.last)
			return weakest;
	}
}

static bool is_open(const struct walk *walk)
{
	return bg_verdict_enforced(walk->mildest.verdict);
}

static bg_verdict try_address(struct walk *walk, bg_u128 address)
{
	bg_verdict verdict =
		bg_lookup_address(walk->lookup, (struct bg_host_address){walk->family, address}, 0);

	if (bg_verdict_action(bg_verdict_enforced(verdict)) <
	    bg_verdict_action(bg_verdict_enforced(walk->mildest.verdict)))
		walk->mildest = (struct bg_range_verdict){verdict, address};
	return verdict;
}

static void try_each_cause(struct walk *walk)
{
	for (struct bg_host_address at = {walk->family, walk->range.first};; at.address++) {
		bg_verdict verdict = try_address(walk, at.address);
		bg_u128 end;

		if (!is_open(walk))
			return;
		end = end_of_cause(walk->lookup, at, 0, verdict);
		at.address = MIN(end, end_of_interval(walk->lookup->image, at));
		if (at.address >= walk->range.last)
			return;
	}
}

static void try_each_address(struct walk *walk)
{
	for (bg_u128 at = walk->range.first; is_open(walk) && at < walk->range.last; at++)
		try_address(walk, at + 1);
}

static void try_exemptions(struct walk *walk)
{
	const union bg_overlay_line *lines = walk->lookup->tables[BG_OVERLAY_EXEMPTIONS];
	const union bg_overlay_line *buckets = lines + lines->header.first_bucket;

	for (size_t i = 0; is_open(walk) && i < (size_t)lines->header.buckets * BG_LINE_SLOTS;
	     i++) {
		const struct bg_overlay_slot *slot =
			&buckets[i / BG_LINE_SLOTS].slots[i % BG_LINE_SLOTS];
		bg_u128 first = bg_number_of((struct bg_address){slot->high, slot->low});

		if (slot->state && bg_range_covers(walk->range, (struct bg_range){first, first}))
			try_address(walk, first);
	}
}

static void try_host_addresses(struct walk *walk, const struct bg_rule_set *rules)
{
	enum bg_family family = bg_family_of(walk->family);
	size_t at = 0, count = bg_host_address_count(rules, family);

	for (size_t high = count; at < high;) {
		size_t middle = (at + high) / 2;

		if (bg_host_address_at(rules, family, middle) < walk->range.first)
			at = middle + 1;
		else
			high = middle;
	}
	for (; is_open(walk) && at < count &&
	       bg_host_address_at(rules, family, at) <= walk->range.last;
	     at++)
		try_address(walk, bg_host_address_at(rules, family, at));
}

/* False if one of them is damaged. The image cannot tell which addresses it has within a range. */
static bool try_allow_lists(struct walk *walk)
{
	bg_array_each(list, &walk->lookup->active->ruleset.version.lists) {
		const struct bg_segment *segment;

		if (list->options.action != BG_ALLOW)
			continue;
		segment = bg_lookup_list(walk->lookup, list->id)->segment;
		if (!segment || strcmp(segment->digest.hex, list->digest.hex) != 0)
			return false;
		try_host_addresses(walk, &segment->rules);
	}
	return true;
}

static void try_allows(struct walk *walk)
{
	bg_u128 size = walk->range.last - walk->range.first;

	if (size < walk->lookup->tables[BG_OVERLAY_EXEMPTIONS]->header.buckets) {
		try_each_address(walk);
		return;
	}
	try_exemptions(walk);
	if (try_allow_lists(walk) || !is_open(walk))
		return;
	if (size < PROBES_MAX)
		try_each_address(walk);
	else
		walk->mildest.verdict = 0;
}

struct bg_range_verdict bg_range_mildest(struct bg_lookup *lookup, const struct bg_rule *key)
{
	struct bg_host_address first = {key->kind, key->range.first};
	struct walk walk = {
		.lookup = lookup,
		.family = key->kind,
		.range = key->range,
		.mildest = {bg_lookup_address(lookup, first, 0), first.address},
	};

	try_each_cause(&walk);
	if (is_open(&walk))
		try_allows(&walk);
	return walk.mildest;
}
