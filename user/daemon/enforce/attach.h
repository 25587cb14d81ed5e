/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* `attach` and `detach`. */

#include "daemon/enforce/links.h"
#include "daemon/enforce/lockout.h"

/*
 * A link that is there and cannot have the mode asked for leaves things as they were. One that can
 * be filtered in part is attached, and its description has the problem.
 */
int bg_attach(struct bg_attacher *attacher, const char *pattern, enum bg_mode mode,
	      struct bg_lockout *lockout, struct bg_error *err);
/* A NULL pattern means all. Both add the names of what they detach to the array `detached`. */
int bg_detach(struct bg_attacher *attacher, const char *pattern, json_t *detached,
	      struct bg_error *err);
/* With the daemon down. */
int bg_detach_offline(const char *pattern, json_t *detached, struct bg_error *err);
