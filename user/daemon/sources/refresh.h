/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Reads sources again and applies what has changed: on schedule, on request, and on a reload. */

#include "http/http.h"

/* Does nothing for a list that is being read. */
void bg_refresh_scheduled(struct bg_daemon *daemon, const char *name);
/* Brings the declared lists in line with the configuration, as one version. */
void bg_refresh_declared(struct bg_daemon *daemon);
bool bg_refresh_is_loading_declared(void);
/* The handler of `refresh [NAME]`. */
int bg_refresh_requested(struct bg_request *request, struct bg_error *err);

/* The names of the lists that may have a source, as the keys of an object. */
json_t *bg_refreshable_names(const struct bg_daemon *daemon);
