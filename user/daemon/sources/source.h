/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * A source record is its settings, {"url" or "path", "every", "format", "column", "header",
 * "proxy"}, and what came of reading it: the "digest" of its rules with their "etag" and
 * "last_modified", "fresh_at" (seconds since 1970), "result", "error", "failures" in a row, and
 * when it is "due" on the steady clock.
 */

#include "daemon/daemon.h"

/* Never NULL. A list that has no record gets an empty one. */
json_t *bg_source_load(struct bg_daemon *daemon, const char *name);
/* Whether there is a URL or a file to read again. */
bool bg_source_is_readable(const json_t *source);

/* The list's section of the configuration, or NULL. */
json_t *bg_source_declaration(const struct bg_daemon *daemon, const char *name);
/* The stored record, or a new one if the configuration now gives other settings. */
json_t *bg_source_current(struct bg_daemon *daemon, const char *name, bool *is_new);

/* From the reader's report. */
void bg_source_keep_validators(json_t *source, const json_t *report);
/* Each sets when the source is next due. */
void bg_source_note_success(json_t *source, const char *result);
void bg_source_note_failure(json_t *source, const char *error, int64_t retry_after_seconds,
			    bool retry_unscheduled);

/* For anyone who may read: no header, proxy, credentials or query. */
json_t *bg_source_describe(const json_t *source);

/* An object whose keys are the digests that were rolled back since the list last moved on. */
json_t *bg_held_load(struct bg_daemon *daemon, const char *name);
int bg_held_save(struct bg_daemon *daemon, const char *name, const json_t *held,
		 struct bg_error *err);
