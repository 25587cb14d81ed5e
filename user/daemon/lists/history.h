/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The versions, and each list's earlier states. store/history_records.h has their records. */

#include "daemon/core/records.h"
#include "store/version.h"

#define BG_NO_VERSION UINT64_MAX

typedef bg_array(uint64_t) bg_version_numbers;

/* Fails if a record of the history could not be read. */
int bg_history_check(const struct bg_records *records, struct bg_error *err);
/* Oldest first. Number 0 is the empty version that everything starts from, and is not stored. */
bool bg_history_numbers(const struct bg_records *records, bg_version_numbers *numbers);
uint64_t bg_history_newest(const struct bg_records *records);
/* Its record, or NULL. */
json_t *bg_history_version_record(const struct bg_records *records, uint64_t number);
/* The segments are not opened. */
int bg_history_load(const struct bg_records *records, uint64_t number, struct bg_version *version,
		    struct bg_error *err);

/* A list as it was from some version on. */
struct bg_list_state {
	uint64_t since;
	bool exists;
	struct bg_list list;
};

/* This can reach further back than the versions do. */
int bg_history_state(const struct bg_records *records, const char *name, uint64_t number,
		     struct bg_list_state *state, struct bg_error *err);
/* The first version for which that works, or BG_NO_VERSION if the list is not in the history. */
uint64_t bg_history_start(const struct bg_records *records, const char *name);
/* The last version in which an operator changed the list, or 0. */
uint64_t bg_history_operator_version(const struct bg_records *records, const char *name);
/* An object whose keys are the lists in the history. It is lent, and may be NULL. */
json_t *bg_history_lists(const struct bg_records *records);
/* An object whose keys are the digests in the history. NULL when memory runs out. */
json_t *bg_history_digests(const struct bg_records *records);

struct bg_history_step {
	const struct bg_version *before, *after;
	bool is_by_operator;
	/* How many versions stay. */
	size_t versions_kept;
	/* The version whose state of that list must stay, or BG_NO_VERSION. */
	uint64_t (*needed_version)(const char *name, void *context);
	void *context;
};

/* Adds the version `after`, and forgets what is then too old. */
void bg_history_add(struct bg_transaction *transaction, const struct bg_records *records,
		    const struct bg_history_step *step);
