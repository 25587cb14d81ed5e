/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "compile/perfect_hash.h"

#include <sys/param.h>

#include "base/scope.h"
#include "datapath/tables/image.h"

/* With these a key is tried in about 12 slots. Raising either makes that climb steeply. */
enum { KEYS_PER_GROUP = 3, KEYS_PER_SPARE_SLOT = 9 };

/* Larger groups all count as this size when they are ordered. */
enum { LARGE_GROUP = 15 };

enum { PREFETCH_DISTANCE = 16 };

int bg_perfect_hash_plan(struct bg_perfect_hash *table, const uint64_t *hashes, uint32_t keys,
			 struct bg_error *err)
{
	uint32_t groups = keys / KEYS_PER_GROUP + 1, *starts;

	*table = (struct bg_perfect_hash){keys, groups, keys + keys / KEYS_PER_SPARE_SLOT + 16,
					  calloc(keys, sizeof(*hashes)),
					  calloc(groups + 1, sizeof(*starts))};
	starts = table->starts;
	if (!table->hashes || !starts)
		return bg_fail_memory(err);
	for (uint32_t i = 0; i < keys; i++)
		starts[bg_scale(hashes[i], groups)]++;
	for (uint32_t group = 1; group <= groups; group++)
		starts[group] += starts[group - 1];
	/* Each group fills from its end, which leaves `starts` at the beginnings. */
	for (uint32_t i = 0; i < keys; i++) {
		uint64_t soon = hashes[MIN(i + PREFETCH_DISTANCE, keys - 1)];
		uint64_t later = hashes[MIN(i + 2 * PREFETCH_DISTANCE, keys - 1)];

		__builtin_prefetch(&starts[bg_scale(later, groups)], 1);
		__builtin_prefetch(&table->hashes[starts[bg_scale(soon, groups)]], 1);
		table->hashes[--starts[bg_scale(hashes[i], groups)]] = hashes[i];
	}
	return 0;
}

void bg_perfect_hash_free(struct bg_perfect_hash *table)
{
	free(table->hashes);
	free(table->starts);
}

static uint32_t size_of(const struct bg_perfect_hash *table, uint32_t group)
{
	return table->starts[group + 1] - table->starts[group];
}

/* Large groups go first, while most slots are free. */
static void order_groups(const struct bg_perfect_hash *table, uint32_t *order)
{
	uint32_t ends[LARGE_GROUP + 1] = {0};

	for (uint32_t group = 0; group < table->groups; group++)
		ends[MIN(size_of(table, group), LARGE_GROUP)]++;
	for (int size = LARGE_GROUP; size--;)
		ends[size] += ends[size + 1];
	for (uint32_t group = table->groups; group--;)
		order[--ends[MIN(size_of(table, group), LARGE_GROUP)]] = group;
}

/* Returns whether the slot is now taken. */
static bool toggle(uint64_t *taken, uint64_t slot)
{
	return (taken[slot / 64] ^= 1ULL << slot % 64) >> slot % 64 & 1;
}

static bool take_slots(uint64_t *taken, uint32_t slots, const uint64_t *hashes, uint32_t count,
		       uint16_t pilot)
{
	uint64_t clash = 0;

	for (uint32_t i = 0; i < count; i++) {
		uint64_t slot = bg_piloted_slot(hashes[i], pilot, slots);

		clash |= taken[slot / 64] >> slot % 64;
	}
	if (clash & 1)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		if (toggle(taken, bg_piloted_slot(hashes[i], pilot, slots)))
			continue;
		/* Two keys of this group met. */
		for (uint32_t undo = 0; undo <= i; undo++)
			toggle(taken, bg_piloted_slot(hashes[undo], pilot, slots));
		return false;
	}
	return true;
}

int bg_perfect_hash_solve(const struct bg_perfect_hash *table, uint16_t *pilots,
			  struct bg_error *err)
{
	bg_autofree uint64_t *taken = calloc(table->slots / 64 + 1, sizeof(*taken));
	bg_autofree uint32_t *order = calloc(table->groups, sizeof(*order));

	if (!taken || !order)
		return bg_fail_memory(err);
	order_groups(table, order);
	for (uint32_t i = 0; i < table->groups; i++) {
		uint32_t group = order[i],
			 soon = order[MIN(i + PREFETCH_DISTANCE, table->groups - 1)];
		const uint64_t *hashes = &table->hashes[table->starts[group]];
		uint16_t pilot = 0;

		__builtin_prefetch(&table->hashes[table->starts[soon]]);
		while (!take_slots(taken, table->slots, hashes, size_of(table, group), pilot))
			if (!++pilot)
				return bg_fail(err, -EAGAIN, "two addresses have the same hash");
		pilots[group] = pilot;
	}
	return 0;
}
