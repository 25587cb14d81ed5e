/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checking, adding and deleting keys, and a rebuild from them. */

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "filter/hash.h"
#include "set/internal.h"

/* Keys looked up under one hold of the lock. */
enum { LOOKUP_STEP = 2048 };

/* Half of a 128-bit hash, because the 64-bit one can be run backwards for a short key. */
static void digest(const struct bg_contents *contents, const struct bg_filter_key *keys,
		   size_t count, uint64_t *digests, struct bg_filter_key *digest_keys)
{
	for (size_t i = 0; i < count; i++) {
		XXH128_hash_t hash = XXH3_128bits_withSeed(keys[i].data, keys[i].length,
							   contents->settings.seed);

		digests[i] = htole64(hash.high64);
		digest_keys[i] = (struct bg_filter_key){&digests[i], sizeof(digests[i])};
	}
}

static void tally(struct bg_set_lookups *total, struct bg_set_lookups more)
{
	total->negatives += more.negatives;
	total->false_positives += more.false_positives;
	total->hits += more.hits;
}

static void record(struct bg_set *set, struct bg_set_lookups lookups)
{
	bg_holding(set, reporting);

	tally(&set->info.lookups, lookups);
	tally(&set->info.filter_lookups, lookups);
	tally(&set->window, lookups);
}

static int closed(struct bg_error *err)
{
	return bg_fail(err, -ENOENT, "it was closed during the check");
}

/* Returns the number of maybes, or an error. */
static ssize_t ask_filter(struct bg_set *set, const struct bg_filter_key *keys, size_t count,
			  bool *found, bool *approximate, struct bg_error *err)
{
	bg_holding(set, answering);
	struct bg_filter_key digest_keys[LOOKUP_STEP];
	uint64_t digests[LOOKUP_STEP];

	if (!set->contents)
		return closed(err);
	*approximate = set->contents->settings.options.approximate;
	if (*approximate) {
		digest(set->contents, keys, count, digests, digest_keys);
		keys = digest_keys;
	}
	if (set->contents->filter)
		return bg_filter_contains_many(set->contents->filter, keys, count, found);
	memset(found, true, count);
	return count;
}

static ssize_t ask_keys(struct bg_set *set, const struct bg_ordered_key *keys, size_t count,
			bool *found, struct bg_error *err)
{
	bg_holding(set, answering);

	return set->contents ? bg_contents_confirm(set->contents, keys, count, found, err)
			     : closed(err);
}

/* Turns the maybes in `found` into the truth. Returns how many hold, or an error. */
static ssize_t confirm(struct bg_set *set, const struct bg_filter_key *keys, size_t maybes,
		       bool *found, struct bg_error *err)
{
	bg_autofree struct bg_ordered_key *ordered = calloc(maybes, sizeof(*ordered));
	const bool *next = found;
	ssize_t total = 0;

	if (!ordered)
		return bg_fail_memory(err);
	for (size_t i = 0; i < maybes; i++, next++) {
		next = rawmemchr(next, true);
		ordered[i] = bg_ordered_key(keys[next - found], next - found);
	}
	bg_order_keys(ordered, maybes);
	for (size_t done = 0; done < maybes; done += LOOKUP_STEP) {
		ssize_t hits =
			ask_keys(set, ordered + done, MIN(maybes - done, LOOKUP_STEP), found, err);

		if (hits < 0)
			return hits;
		total += hits;
	}
	return total;
}

static int look_up(struct bg_set *set, const struct bg_filter_key *keys, size_t count, bool *found,
		   struct bg_error *err)
{
	bool approximate = false;
	size_t maybes = 0;
	ssize_t hits;

	for (size_t done = 0; done < count; done += LOOKUP_STEP) {
		ssize_t step = ask_filter(set, keys + done, MIN(count - done, LOOKUP_STEP),
					  found + done, &approximate, err);

		if (step < 0)
			return step;
		maybes += step;
	}
	hits = approximate || !maybes ? (ssize_t)maybes : confirm(set, keys, maybes, found, err);
	if (hits < 0)
		return hits;
	record(set, (struct bg_set_lookups){count - maybes, maybes - hits, hits});
	return 0;
}

int bg_set_check(struct bg_set *set, const struct bg_filter_key *keys, size_t count, bool *found,
		 struct bg_error *err)
{
	return bg_set_load(set, err)
		       ?: bg_set_result(set, look_up(set, keys, count, found, err), err);
}

/* Keeps the first of equal keys in `chosen`, and clears the marks of the others in `changed`. */
static ssize_t drop_repeats(struct bg_filter_key *chosen, size_t count, bool *changed)
{
	bg_scoped(bg_changes_clear) struct bg_changes seen = {0};
	bg_autofree bool *first = malloc(count + 1);
	size_t kept = 0;

	if (!first || !bg_changes_reserve(&seen, chosen, count))
		return -ENOMEM;
	bg_changes_put(&seen, chosen, count, true, first);
	for (size_t i = 0; i < count; i++, changed++) {
		while (!*changed)
			changed++;
		*changed = first[i];
		if (first[i])
			chosen[kept++] = chosen[i];
	}
	return kept;
}

/* An approximate set cannot be rebuilt, and a cuckoo filter is the one kind that fills up. */
static int check_room(const struct bg_contents *contents, size_t count, struct bg_error *err)
{
	const struct bg_set_options *options = &contents->settings.options;

	if (options->approximate && options->kind == BG_FILTER_CUCKOO &&
	    contents->count + count > options->keys)
		return bg_fail(
			err, -EPERM,
			"it has %" PRIu64 " keys of the %" PRIu64
			" that it was made for, and no room for %zu more; only an exact or a scalable set grows",
			contents->count, options->keys, count);
	return 0;
}

static int reserve(struct bg_set *set, const struct bg_filter_key *keys, size_t count,
		   struct bg_error *err)
{
	bg_holding(set, answering);

	return bg_contents_reserve(set->contents, keys, count, err);
}

static int apply(struct bg_set *set, const struct bg_filter_key *keys, size_t count, bool present,
		 struct bg_error *err)
{
	bg_holding(set, answering);

	return bg_contents_apply(set->contents, keys, count, present, err);
}

static int commit(struct bg_set *set, const struct bg_filter_key *keys, size_t count, bool present,
		  struct bg_error *err)
{
	int result;

	/* Digests must go in time. An exact set can wait until it is idle, as a fold holds up
	 * changes. */
	if (!set->contents->settings.options.approximate || !set->contents->journal_keys)
		set->waiting_since_ms = bg_boot_ms();
	if (present)
		bg_set_upkeep(set, count);
	result = check_room(set->contents, count, err)
			 ?: reserve(set, keys, count, err)
			 ?: bg_set_database_append(set->contents->database, keys, count, present, err);
	if (result)
		return result;
	result = apply(set, keys, count, present, err);
	if (result == -ENOMEM) {
		/* The filter is behind its journal, and must be read again before it is used. */
		bg_set_replace_contents(set, NULL);
		return result;
	}
	set->unmeasured += count;
	bg_set_upkeep(set, 0);
	return result;
}

static int change(struct bg_set *set, const struct bg_filter_key *keys, size_t count, bool present,
		  bool *changed, struct bg_error *err)
{
	bg_holding(set, changing);
	bg_autofree struct bg_filter_key *chosen = calloc(count + 1, sizeof(*chosen));
	bg_autofree uint64_t *digests = calloc(count + 1, sizeof(*digests));
	ssize_t chosen_count = 0;
	int result = bg_set_load_locked(set, err);

	if (result)
		return result;
	if (!chosen || !digests)
		return bg_fail_memory(err);
	if (!present && set->contents->settings.options.approximate)
		return bg_fail(
			err, -EPERM,
			"it is approximate, so it cannot tell that a key is in it, and a delete could erase others");
	result = look_up(set, keys, count, changed, err);
	if (result)
		return result;
	for (size_t i = 0; i < count; i++) {
		changed[i] = changed[i] != present;
		if (changed[i] && keys[i].length > BG_SET_KEY_MAX)
			return bg_fail(err, -EINVAL, "key %zu is longer than the limit of %d bytes",
				       i + 1, BG_SET_KEY_MAX);
		if (changed[i])
			chosen[chosen_count++] = keys[i];
	}
	if (set->contents->settings.options.approximate)
		digest(set->contents, chosen, chosen_count, digests, chosen);
	chosen_count = drop_repeats(chosen, chosen_count, changed);
	if (chosen_count < 0)
		return bg_fail_memory(err);
	return chosen_count ? commit(set, chosen, chosen_count, present, err) : 0;
}

int bg_set_add(struct bg_set *set, const struct bg_filter_key *keys, size_t count, bool *changed,
	       struct bg_error *err)
{
	return bg_set_result(set, change(set, keys, count, true, changed, err), err);
}

int bg_set_delete(struct bg_set *set, const struct bg_filter_key *keys, size_t count, bool *changed,
		  struct bg_error *err)
{
	return bg_set_result(set, change(set, keys, count, false, changed, err), err);
}

static int rebuild_on_request(struct bg_set *set, const struct bg_set_options *wanted,
			      struct bg_error *err)
{
	bg_holding(set, changing);
	struct bg_set_options options;
	int result = bg_set_load_locked(set, err);

	if (result)
		return result;
	options = set->contents->settings.options;
	if (options.approximate)
		return bg_fail(err, -EPERM, "it is approximate, so it has no keys to rebuild from");
	options.kind = wanted->kind;
	options.keys = wanted->keys;
	options.rate = wanted->rate;
	return bg_set_replace_filter(set, &options, 2 * set->contents->count, err);
}

int bg_set_rebuild(struct bg_set *set, const struct bg_set_options *options, struct bg_error *err)
{
	return bg_set_result(set, rebuild_on_request(set, options, err), err);
}
