/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Which interfaces are asked for: by the configuration, by -i and by `attach`. */

#include "config/config.h"
#include "daemon/daemon.h"

/* Before the daemon starts: the -i options, which are remembered as `attach` would. */
void bg_interfaces_from_command_line(json_t *modes_by_pattern, const char *default_mode);
int bg_interfaces_load(struct bg_daemon *daemon, struct bg_error *err);
bool bg_interfaces_want(const struct bg_daemon *daemon, const char *name, enum bg_mode *mode);
/* An object whose keys are the names and patterns. The caller frees it. */
json_t *bg_interfaces_asked_for(const struct bg_daemon *daemon);

static inline bool bg_is_interface_pattern(const char *name)
{
	return strpbrk(name, "*?[");
}

/* `detach` with the daemon down. A NULL pattern means all. Adds the links' names to `detached`. */
int bg_interfaces_detach_offline(struct bg_daemon *daemon, const char *pattern, json_t *detached,
				 struct bg_error *err);
