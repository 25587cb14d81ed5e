/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* When a filter is measured and rebuilt, and when the journal is folded into the keys. */

#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "set/internal.h"

enum {
	/* Each changed key pays for measuring this much filter, and a change for 64 keys more. */
	MEASURE_BYTES_PER_KEY = 4096,
	MEASURE_KEYS_PER_CHANGE = 64,
	/* The observed rate is checked after this many false positives, or one for so many keys. */
	DRIFT_EVIDENCE_MIN = 64,
	DRIFT_KEYS_PER_EVIDENCE = 32,
	DRIFT_FACTOR = 2,
	/* Bounds on the journal, and so on an exact set's memory and on the time to start. */
	JOURNAL_KEYS_MIN = 1 << 18,
	JOURNAL_KEYS_MAX = 1 << 21,
	JOURNAL_BYTES_MAX = 96 << 20,
	/* A small journal is folded after this long, and a millisecond more for each KiB of filter.
	 */
	FOLD_AFTER_MS = 10000,
	RETRY_AFTER_MS = 10000,
};

void bg_set_publish(struct bg_set *set)
{
	const struct bg_contents *contents = set->contents;
	struct bg_filter_health health = set->info.health;
	struct bg_filter_info filter = {0};

	if (contents && contents->filter) {
		filter = bg_filter_describe(contents->filter);
		if (set->unmeasured && set->unmeasured + MEASURE_KEYS_PER_CHANGE >=
					       filter.shape.bits / 8 / MEASURE_BYTES_PER_KEY) {
			health = bg_filter_measure(contents->filter);
			set->unmeasured = 0;
		}
	} else {
		health = (struct bg_filter_health){.predicted_rate = 1};
	}

	bg_holding(set, reporting);
	set->info.loaded = contents;
	set->info.filter = filter;
	set->info.health = health;
	if (contents) {
		set->info.options = contents->settings.options;
		set->info.keys = contents->count;
	}
}

static void note_new_filter(struct bg_set *set, bool rebuilt)
{
	bg_holding(set, reporting);

	set->unmeasured = BG_FILTER_KEYS_MAX;
	set->window = set->info.filter_lookups = (struct bg_set_lookups){0};
	set->info.rebuilds += rebuilt;
	set->info.fault.message[0] = '\0';
}

void bg_set_replace_contents(struct bg_set *set, struct bg_contents *contents)
{
	struct bg_contents *old = set->contents;

	pthread_mutex_lock(&set->answering);
	set->contents = contents;
	note_new_filter(set, false);
	pthread_mutex_unlock(&set->answering);
	set->waiting_since_ms = bg_boot_ms();
	set->retry_ms = 0;
	bg_set_publish(set);
	bg_contents_close(old);
}

int bg_set_fold(struct bg_set *set, struct bg_error *err)
{
	int result = bg_contents_fold(set->contents, err);

	if (result)
		return result;

	bg_holding(set, answering);
	bg_changes_clear(&set->contents->pending);
	return 0;
}

/* Doubles the capacity until the fill is under the alarm. */
static int build(struct bg_set *set, const struct bg_set_options *options, uint64_t capacity,
		 struct bg_filter **filter, struct bg_error *err)
{
	for (capacity = capacity > options->keys ? capacity : options->keys;; capacity *= 2) {
		int result = bg_set_filter_new(filter, options, capacity, err)
				     ?: bg_contents_fill(set->contents, *filter, err);

		if (!result && bg_filter_measure(*filter).fill_ratio <= set->sets->fill_alarm)
			return 0;
		bg_filter_free(bg_move(filter));
		if (result)
			return result;
	}
}

int bg_set_replace_filter(struct bg_set *set, const struct bg_set_options *options,
			  uint64_t capacity, struct bg_error *err)
{
	struct bg_contents *contents = set->contents;
	struct bg_filter *old = contents->filter, *filter = NULL;
	int result = build(set, options, capacity, &filter, err);

	if (result)
		return result;
	pthread_mutex_lock(&set->answering);
	contents->filter = filter;
	contents->settings.options = *options;
	note_new_filter(set, true);
	pthread_mutex_unlock(&set->answering);
	bg_filter_free(old);
	bg_set_publish(set);
	return bg_set_fold(set, err);
}

/*
 * Deleted keys that are still asked for, or one busy false positive, raise the observed rate.
 * Waiting for evidence in proportion to the keys keeps the cost of rebuilds near that of the wasted
 * reads.
 */
static bool has_drifted(struct bg_set *set)
{
	bg_holding(set, reporting);
	struct bg_set_lookups window = set->window;

	if (window.false_positives < DRIFT_EVIDENCE_MIN ||
	    window.false_positives < set->contents->count / DRIFT_KEYS_PER_EVIDENCE)
		return false;
	set->window = (struct bg_set_lookups){0};
	return bg_set_observed_rate(window) > DRIFT_FACTOR * set->contents->settings.options.rate;
}

/* What a new filter should be sized for, or 0 when this one will do. */
static uint64_t capacity_needed(struct bg_set *set, uint64_t incoming)
{
	const struct bg_contents *contents = set->contents;
	const struct bg_filter_info *filter = &set->info.filter;
	uint64_t roomy = 2 * (contents->count + incoming) ?: 1;

	if (contents->settings.options.approximate)
		return 0;
	if (!contents->filter || (filter->options.kind != BG_FILTER_SCALABLE &&
				  filter->added + incoming > filter->shape.capacity))
		return roomy;
	/* Twice as large, less the share that deleted keys had. */
	if (set->info.health.fill_ratio > set->sets->fill_alarm)
		return fmax(roomy, 2.0 * filter->shape.capacity *
					   fmin(1, contents->count / fmax(filter->added, 1)));
	return has_drifted(set) ? roomy : 0;
}

static bool is_fold_due(const struct bg_set *set)
{
	const struct bg_contents *contents = set->contents;
	uint64_t filter_bytes = set->info.filter.shape.bits / 8;

	if (!contents->journal_keys)
		return false;
	if (bg_boot_ms() - set->waiting_since_ms > (int64_t)(FOLD_AFTER_MS + (filter_bytes >> 10)))
		return true;
	if (contents->settings.options.approximate)
		return contents->journal_keys > JOURNAL_KEYS_MIN &&
		       contents->journal_bytes > filter_bytes;
	/* A fold writes most of the database, so a larger set waits for more changes. */
	return contents->journal_bytes > JOURNAL_BYTES_MAX ||
	       contents->journal_keys >
		       fmin(fmax(contents->settings.count, JOURNAL_KEYS_MIN), JOURNAL_KEYS_MAX);
}

void bg_set_upkeep(struct bg_set *set, uint64_t incoming)
{
	struct bg_set_options options = set->contents->settings.options;
	struct bg_error err = {""};
	uint64_t capacity;

	bg_set_publish(set);
	if (bg_boot_ms() < set->retry_ms)
		return;
	capacity = capacity_needed(set, incoming);
	if (!capacity && !is_fold_due(set))
		return;
	if (capacity ? bg_set_replace_filter(set, &options, capacity, &err)
		     : bg_set_fold(set, &err)) {
		bg_log("set '%s': %s", set->info.name, err.message);
		set->retry_ms = bg_boot_ms() + RETRY_AFTER_MS;
	}

	bg_holding(set, reporting);
	set->info.fault = err;
}

void bg_set_maintain(struct bg_set *set)
{
	bg_holding(set, changing);

	if (set->contents)
		bg_set_upkeep(set, 0);
}
