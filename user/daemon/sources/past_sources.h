/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Where a list came from in earlier versions, so that a rollback takes its subscription back. */

#include "daemon/daemon.h"

/*
 * Within the transaction of a new version. Stores `source` as the list's, and keeps the one that it
 * replaces if their URLs differ.
 */
int bg_source_replace(struct bg_daemon *daemon, const char *name, const json_t *source,
		      struct bg_error *err);
/* The list's source in that version, or NULL if it had the URL that it has now. */
json_t *bg_source_in_version(struct bg_daemon *daemon, const char *name, uint64_t number);
/* Forgets those whose versions have left the history. */
int bg_past_sources_prune(struct bg_daemon *daemon, struct bg_error *err);
