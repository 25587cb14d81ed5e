/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * bench_filters KEYS integers|strings KIND...
 * Prints a line for each kind, or for "libbloom": nanoseconds a key, and the false-positive rate.
 */

#include <bloom.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/scope.h"
#include "bloomgate/filter.h"

enum { PROBES = 1000000, PASSES = 3, TEXT_MAX = 28, SCALABLE_GROWTH = 60 };

#define RATE 0.01

/* The last PROBES keys are never added. `strings` is NULL when the keys are integers. */
static uint64_t *integers;
static struct bg_filter_key *strings;
static bool found[PROBES];

/* Adds or looks up a run of keys. A lookup returns how many it found. */
typedef size_t work(void *filter, size_t first, size_t count);

static void *need(void *pointer)
{
	if (!pointer)
		abort();
	return pointer;
}

/* Random integers, or strings of 20 to 28 bytes that spell them. */
static void make_keys(size_t count, bool as_strings)
{
	char *text = as_strings ? need(malloc(count * TEXT_MAX)) : NULL;

	integers = need(calloc(count, sizeof(*integers)));
	strings = as_strings ? need(calloc(count, sizeof(*strings))) : NULL;
	for (uint64_t i = 0, key = 1; i < count; i++) {
		key ^= key << 13;
		key ^= key >> 7;
		integers[i] = key ^= key << 17;
		if (!as_strings)
			continue;
		for (int place = 0; place < TEXT_MAX; place++)
			text[place] = 'a' + (key >> place % 16 * 4 & 15);
		strings[i] = (struct bg_filter_key){text, TEXT_MAX - key % 9};
		text += strings[i].length;
	}
}

static struct bg_filter_key key_at(size_t index)
{
	return strings ? strings[index]
		       : (struct bg_filter_key){&integers[index], sizeof(uint64_t)};
}

static size_t ours_add(void *filter, size_t first, size_t count)
{
	if (strings ? bg_filter_add_many(filter, strings + first, count, NULL)
		    : bg_filter_add_many_u64(filter, integers + first, count, NULL))
		abort();
	return 0;
}

static size_t ours_find(void *filter, size_t first, size_t count)
{
	return strings ? bg_filter_contains_many(filter, strings + first, count, found)
		       : bg_filter_contains_many_u64(filter, integers + first, count, found);
}

static size_t ours_find_singly(void *filter, size_t first, size_t count)
{
	size_t total = 0;

	for (size_t i = first; i < first + count; i++)
		total += bg_filter_contains(filter, key_at(i).data, key_at(i).length);
	return total;
}

static size_t libbloom_add(void *filter, size_t first, size_t count)
{
	for (size_t i = first; i < first + count; i++)
		bloom_add(filter, key_at(i).data, key_at(i).length);
	return 0;
}

static size_t libbloom_find(void *filter, size_t first, size_t count)
{
	size_t total = 0;

	for (size_t i = first; i < first + count; i++)
		total += bloom_check(filter, key_at(i).data, key_at(i).length);
	return total;
}

static double best_cost(work *run, void *filter, size_t first, size_t count, int passes)
{
	double best = INFINITY;

	while (passes--) {
		int64_t start = bg_clock_ns(CLOCK_THREAD_CPUTIME_ID);

		run(filter, first, count);
		best = fmin(best, (double)(bg_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / count);
	}
	return best;
}

static void measure(void *filter, size_t keys, work *add, work *find, work *find_singly)
{
	printf("{\"insert\": %g", best_cost(add, filter, 0, keys, 1));
	if (find(filter, (keys - PROBES) / 2, PROBES) != PROBES)
		abort();
	printf(", \"present\": %g", best_cost(find, filter, (keys - PROBES) / 2, PROBES, PASSES));
	printf(", \"rate\": %g", (double)find(filter, keys, PROBES) / PROBES);
	printf(", \"absent\": %g", best_cost(find, filter, keys, PROBES, PASSES));
	printf(", \"singly\": %g}\n", best_cost(find_singly, filter, keys, PROBES, PASSES));
}

static void measure_libbloom(size_t keys)
{
	struct bloom filter;

	if (bloom_init(&filter, keys, RATE))
		abort();
	measure(&filter, keys, libbloom_add, libbloom_find, libbloom_find);
	bloom_free(&filter);
}

/* A scalable filter starts small, and ends with six layers. */
static void measure_ours(size_t keys, enum bg_filter_kind kind)
{
	struct bg_filter_options options = {
		kind, kind == BG_FILTER_SCALABLE ? keys / SCALABLE_GROWTH : keys, RATE};
	struct bg_filter *filter;

	if (bg_filter_new(&filter, &options))
		abort();
	measure(filter, keys, ours_add, ours_find, ours_find_singly);
	bg_filter_free(filter);
}

int main(int argc, char **argv)
{
	size_t keys = argc > 3 ? strtoull(argv[1], NULL, 10) : 0;

	if (keys < PROBES) {
		fprintf(stderr, "usage: %s KEYS integers|strings KIND...\n", argv[0]);
		return 2;
	}
	make_keys(keys + PROBES, !strcmp(argv[2], "strings"));
	for (int i = 3; i < argc; i++) {
		enum bg_filter_kind kind;

		if (!strcmp(argv[i], "libbloom"))
			measure_libbloom(keys);
		else if (!bg_filter_kind_parse(argv[i], &kind))
			measure_ours(keys, kind);
		else
			return 2;
	}
	return 0;
}
