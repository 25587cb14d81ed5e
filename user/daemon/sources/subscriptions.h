/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * Where each list came from, and keeping it fresh. A list's source is its record in the catalog's
 * section BG_SOURCES. A push gives it as {"url", "every" (ms; 0 ends the schedule), "format",
 * "column", "header", "proxy", "etag", "last_modified"}, with what it does not set left out: no
 * "url" means that the rules came from a file.
 */

#include "daemon/lists/change.h"

#define BG_SOURCES "sources"

/* Within the transaction of every update that succeeds, whether or not it changed its list. */
int bg_subscriptions_record(struct bg_daemon *daemon, const struct bg_update *update,
			    struct bg_error *err);

/* Adds the list's source, without secrets, to what `lists` and `status` give for it. */
void bg_subscriptions_describe(struct bg_daemon *daemon, const struct bg_list *list, json_t *entry);

/*
 * Completes the source of a push from a URL. The list keeps its period, and with the same URL also
 * its header, proxy, format and column.
 */
void bg_subscriptions_inherit(struct bg_daemon *daemon, const char *name, json_t *source);

/* After a record was written outside a change. */
void bg_subscriptions_set_due(const char *name, const json_t *source);
