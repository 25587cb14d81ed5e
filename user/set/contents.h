/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * A set's contents: a directory with the database and the filter file that it names. The filter in
 * memory is that file with the journal applied. Nothing here locks.
 */

#include "base/paths.h"
#include "set/database.h"

#define BG_SET_DATABASE_NAME "set.db"

struct bg_contents {
	struct bg_path directory;
	struct bg_set_database *database;
	struct bg_set_settings settings;
	/* NULL when an exact set has lost its filter. Every lookup then reads the keys. */
	struct bg_filter *filter;
	uint64_t count;
	/* The journal of an exact set, by key. */
	struct bg_changes pending;
	uint64_t journal_keys, journal_bytes;
};

int bg_set_filter_new(struct bg_filter **filter, const struct bg_set_options *options,
		      uint64_t capacity, struct bg_error *err);

/* These two write into an empty directory. Only contents with an empty journal can be copied. */
int bg_contents_create(const char *directory, const struct bg_set_options *options,
		       struct bg_error *err);
int bg_contents_copy(const struct bg_contents *contents, const char *directory,
		     struct bg_error *err);

int bg_contents_open(struct bg_contents **contents, const char *directory, struct bg_error *err);
void bg_contents_close(struct bg_contents *contents);

/* Of an exact set. Sets found[tag] for each key, and returns how many were found or an error. */
ssize_t bg_contents_confirm(struct bg_contents *contents, const struct bg_ordered_key *keys,
			    size_t count, bool *found, struct bg_error *err);

/* From here on, the keys of an approximate set are digests. */

/* Comes before a change goes into the journal, so that applying it needs no memory. */
int bg_contents_reserve(struct bg_contents *contents, const struct bg_filter_key *keys,
			size_t count, struct bg_error *err);
/* Every key must change its state. Only an approximate set can fail. */
int bg_contents_apply(struct bg_contents *contents, const struct bg_filter_key *keys, size_t count,
		      bool present, struct bg_error *err);

/* Saves the filter and folds the journal. Lookups may go on; clear `pending` afterwards. */
int bg_contents_fold(struct bg_contents *contents, struct bg_error *err);
/* Adds every key to an empty filter. Lookups may go on. */
int bg_contents_fill(const struct bg_contents *contents, struct bg_filter *filter,
		     struct bg_error *err);
