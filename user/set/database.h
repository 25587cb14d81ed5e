/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * A set's SQLite file: its settings, its keys as of the last fold, and a journal of the changes
 * since. Appending to the journal costs the same however large the set is.
 *
 * One thread may look keys up while another uses the other functions.
 */

#include "set/changes.h"
#include "set/set.h"

struct bg_set_database;

struct bg_set_settings {
	struct bg_set_options options;
	/* Keys the digests of an approximate set. */
	uint64_t seed;
	/* As of the last fold: the number of keys, and which filter file has them. */
	uint64_t count, filter_id;
};

int bg_set_database_create(const char *path, const struct bg_set_settings *settings,
			   struct bg_error *err);
int bg_set_database_open(struct bg_set_database **database, const char *path,
			 struct bg_set_settings *settings, struct bg_error *err);
void bg_set_database_close(struct bg_set_database *database);
/* Reads every page. */
int bg_set_database_verify(struct bg_set_database *database, struct bg_error *err);
int bg_set_database_copy(struct bg_set_database *database, const char *path, struct bg_error *err);

/* Returns 1, 0 or an error. Call bg_set_database_end_lookups() after a run of these. */
int bg_set_database_has(struct bg_set_database *database, struct bg_filter_key key,
			struct bg_error *err);
void bg_set_database_end_lookups(struct bg_set_database *database);

int bg_set_database_append(struct bg_set_database *database, const struct bg_filter_key *keys,
			   size_t count, bool present, struct bg_error *err);
/* Applies `changes` to the keys, stores `settings` and empties the journal, all or nothing. */
int bg_set_database_fold(struct bg_set_database *database, const struct bg_changes *changes,
			 const struct bg_set_settings *settings, struct bg_error *err);

/* A result other than 0 ends the walk, and is its result. */
typedef int bg_key_visitor(void *context, const struct bg_filter_key *keys, size_t count,
			   bool present, struct bg_error *err);

int bg_set_database_walk_keys(struct bg_set_database *database, bg_key_visitor *visit,
			      void *context, struct bg_error *err);
int bg_set_database_walk_journal(struct bg_set_database *database, bg_key_visitor *visit,
				 void *context, struct bg_error *err);
