/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "set/contents.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/log.h"
#include "base/scope.h"
#include "set/directory.h"

#define FILTER_PREFIX "filter"

int bg_set_filter_new(struct bg_filter **filter, const struct bg_set_options *options,
		      uint64_t capacity, struct bg_error *err)
{
	struct bg_filter_options wanted = {options->kind, capacity, options->rate};
	uint64_t limit = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2;
	struct bg_filter_shape shape;

	if (bg_filter_plan(&wanted, &shape))
		return bg_fail(err, -EINVAL,
			       "a filter takes at most %" PRIu64
			       " keys, and a rate from %g to below 1",
			       BG_FILTER_KEYS_MAX, BG_FILTER_RATE_MIN);
	if (shape.bits / 8 > limit)
		return bg_fail(err, -E2BIG,
			       "a filter for %" PRIu64 " keys needs %" PRIu64
			       " MiB, which is more than half of this machine's memory",
			       capacity, shape.bits >> 23);
	return bg_filter_new(filter, &wanted) ? bg_fail_memory(err) : 0;
}

static int save_filter(const struct bg_filter *filter, const char *directory, uint64_t id,
		       struct bg_error *err)
{
	struct bg_path path = bg_numbered_path(directory, FILTER_PREFIX, id);
	int result = bg_filter_save(filter, path.text);

	return result ? bg_fail(err, result, "cannot write %s: %s", path.text, strerror(-result))
		      : 0;
}

/* Random, so that a file from a backup or a snapshot cannot pass for the current one. */
static uint64_t new_filter_id(void)
{
	uint64_t id;

	bg_random_bytes(&id, sizeof(id));
	return id >> 16 | 1;
}

int bg_contents_create(const char *directory, const struct bg_set_options *options,
		       struct bg_error *err)
{
	struct bg_set_settings settings = {.options = *options, .filter_id = new_filter_id()};
	struct bg_filter *filter = NULL;
	int result;

	bg_random_bytes(&settings.seed, sizeof(settings.seed));
	result = bg_set_filter_new(&filter, options, options->keys, err)
			 ?: save_filter(filter, directory, settings.filter_id, err)
			 ?: bg_set_database_create(bg_entry_path(directory, BG_SET_DATABASE_NAME).text,
						   &settings, err);
	bg_filter_free(filter);
	return result;
}

int bg_contents_copy(const struct bg_contents *contents, const char *directory,
		     struct bg_error *err)
{
	int result = bg_set_database_copy(contents->database,
					  bg_entry_path(directory, BG_SET_DATABASE_NAME).text, err);

	if (result || !contents->filter)
		return result;
	return save_filter(contents->filter, directory, contents->settings.filter_id, err);
}

static int load_filter(struct bg_contents *contents, struct bg_error *err)
{
	struct bg_path path = bg_numbered_path(contents->directory.text, FILTER_PREFIX,
					       contents->settings.filter_id);
	const char *reason;
	int result = bg_filter_load(&contents->filter, path.text, &reason);

	if (!result)
		return 0;
	if (contents->settings.options.approximate)
		return bg_fail(err, result == -ENOMEM ? result : -EBADMSG, "cannot use %s: %s",
			       path.text, reason);
	bg_log("cannot use %s: %s; it will be rebuilt from the keys", path.text, reason);
	return 0;
}

static int replay(void *contents, const struct bg_filter_key *keys, size_t count, bool present,
		  struct bg_error *err)
{
	int result = bg_contents_reserve(contents, keys, count, err)
			     ?: bg_contents_apply(contents, keys, count, present, err);

	/* A full cuckoo filter stopped at the same key the first time, and said so. */
	return result == -EDQUOT ? 0 : result;
}

int bg_contents_open(struct bg_contents **contents, const char *directory, struct bg_error *err)
{
	struct bg_contents *opened = calloc(1, sizeof(*opened));
	int result;

	if (!opened)
		return bg_fail_memory(err);
	bg_copy_string(opened->directory.text, directory);
	result = bg_set_database_open(&opened->database,
				      bg_entry_path(directory, BG_SET_DATABASE_NAME).text,
				      &opened->settings, err)
			 ?: load_filter(opened, err);
	opened->count = opened->settings.count;
	result = result ?: bg_set_database_walk_journal(opened->database, replay, opened, err);
	if (result) {
		bg_contents_close(opened);
		return result;
	}
	bg_remove_numbered_except(directory, FILTER_PREFIX, opened->settings.filter_id);
	*contents = opened;
	return 0;
}

void bg_contents_close(struct bg_contents *contents)
{
	if (!contents)
		return;
	bg_changes_clear(&contents->pending);
	bg_filter_free(contents->filter);
	bg_set_database_close(contents->database);
	free(contents);
}

ssize_t bg_contents_confirm(struct bg_contents *contents, const struct bg_ordered_key *keys,
			    size_t count, bool *found, struct bg_error *err)
{
	size_t total = 0;
	int present = 0;

	for (size_t i = 0; i < count && present >= 0; i++) {
		struct bg_filter_key key = bg_plain_key(keys[i]);
		const struct bg_set_change *change = bg_changes_find(&contents->pending, key);

		present = change ? change->present
				 : bg_set_database_has(contents->database, key, err);
		total += found[keys[i].tag] = present > 0;
	}
	bg_set_database_end_lookups(contents->database);
	return present < 0 ? present : (ssize_t)total;
}

int bg_contents_reserve(struct bg_contents *contents, const struct bg_filter_key *keys,
			size_t count, struct bg_error *err)
{
	if (contents->settings.options.approximate ||
	    bg_changes_reserve(&contents->pending, keys, count))
		return 0;
	return bg_fail_memory(err);
}

static void apply_exact(struct bg_contents *contents, const struct bg_filter_key *keys,
			size_t count, bool present)
{
	bg_changes_put(&contents->pending, keys, count, present, NULL);
	contents->count += present ? count : -count;
	if (!contents->filter)
		return;
	if (present && bg_filter_add_many(contents->filter, keys, count, NULL))
		bg_filter_free(bg_move(&contents->filter));
	/* A filter that cannot remove keeps the bits until its next rebuild. */
	for (size_t i = 0; i < count && !present; i++)
		if (bg_filter_remove(contents->filter, keys[i].data, keys[i].length) == -ENOTSUP)
			break;
}

int bg_contents_apply(struct bg_contents *contents, const struct bg_filter_key *keys, size_t count,
		      bool present, struct bg_error *err)
{
	size_t added;
	int result;

	contents->journal_keys += count;
	for (size_t i = 0; i < count; i++)
		contents->journal_bytes += keys[i].length;
	if (!contents->settings.options.approximate) {
		apply_exact(contents, keys, count, present);
		return 0;
	}
	result = bg_filter_add_many(contents->filter, keys, count, &added);
	contents->count += added;
	if (result == -ENOSPC)
		return bg_fail(err, -EDQUOT, "its cuckoo filter is full");
	return result ? bg_fail_memory(err) : 0;
}

int bg_contents_fold(struct bg_contents *contents, struct bg_error *err)
{
	struct bg_set_settings settings = contents->settings;
	const char *directory = contents->directory.text;
	int result;

	settings.count = contents->count;
	settings.filter_id = new_filter_id();
	result = contents->filter
			 ? save_filter(contents->filter, directory, settings.filter_id, err)
			 : 0;
	result = result
			 ?: bg_set_database_fold(contents->database, &contents->pending, &settings,
						 err);
	if (!result) {
		contents->settings.count = settings.count;
		contents->settings.filter_id = settings.filter_id;
		contents->journal_keys = contents->journal_bytes = 0;
	}
	/* After another error the commit may yet have reached the disk, so both files stay. */
	if (!result || result == -ENOSPC)
		bg_remove_numbered_except(directory, FILTER_PREFIX, contents->settings.filter_id);
	return result;
}

struct filling {
	const struct bg_changes *pending;
	struct bg_filter *filter;
	uint64_t count;
};

static int fill_with(struct filling *filling, struct bg_filter_key key, struct bg_error *err)
{
	int result = bg_filter_add(filling->filter, key.data, key.length);

	filling->count++;
	return result ? bg_fail(err, result, "the new filter has no room for the keys") : 0;
}

static int fill_unless_pending(void *context, const struct bg_filter_key *key,
			       size_t count bg_unused, bool present bg_unused, struct bg_error *err)
{
	struct filling *filling = context;

	return bg_changes_find(filling->pending, *key) ? 0 : fill_with(filling, *key, err);
}

int bg_contents_fill(const struct bg_contents *contents, struct bg_filter *filter,
		     struct bg_error *err)
{
	const struct bg_changes *pending = &contents->pending;
	struct filling filling = {pending, filter};
	int result =
		bg_set_database_walk_keys(contents->database, fill_unless_pending, &filling, err);

	for (size_t i = 0; i < pending->slot_count && !result; i++)
		if (pending->slots[i].present)
			result = fill_with(&filling, bg_change_key(pending, &pending->slots[i]),
					   err);
	if (!result && filling.count != contents->count)
		return bg_fail(err, -EBADMSG, "%s is damaged: it has %" PRIu64 " keys of %" PRIu64,
			       contents->directory.text, filling.count, contents->count);
	return result;
}
