/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Reads one list's source into incoming/, on a thread of its own. */

#include "daemon/lists/change.h"
#include "fetch/reader.h"

struct bg_fetch {
	struct bg_daemon *daemon;
	char name[BG_LABEL_MAX + 1];
	/* Owned. The record to store, and the digests that are not to come back. */
	json_t *source, *held;
	/* On the loop, once, and never from within another call of this header. */
	void (*done)(struct bg_fetch *reading);
	void *context;

	/* The list was changed or read again meanwhile, so the outcome is void. */
	bool is_superseded;
	bool is_over;
	int rc;
	struct bg_error err;
	json_t *report;
	struct bg_staged incoming;
	/* Set if anything is held. */
	struct bg_digest digest;

	/* The rest belongs to the queue. */
	bool is_declared;
	struct bg_feed feed;
	struct bg_buffer header;
	int segment_fd;
	int64_t started_at;
	TAILQ_ENTRY(bg_fetch) link;
};

/* Takes over `source` and `held`, and supersedes other readings of the list. NULL without memory.
 */
struct bg_fetch *bg_fetch_queue(struct bg_daemon *daemon, const char *name, json_t *source,
				json_t *held);

/* These are for one that is over. */
bool bg_fetch_brings_rules(const struct bg_fetch *reading);
/* Stores the result of one that leaves its list as it is, and schedules the next. */
void bg_fetch_record_result(struct bg_fetch *reading);
void bg_fetch_free(struct bg_fetch *reading);

/* Starts those whose turn has come. Call it after queueing, and now and then. */
void bg_fetches_advance(void);
bool bg_fetches_include(const char *name);
void bg_fetches_supersede(const char *name);
/* Those that an earlier configuration asked for. */
void bg_fetches_supersede_declared(void);
