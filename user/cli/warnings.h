/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "cli/command.h"

/*
 * After a change of rules: says on stderr why they have no effect, if so, and adds that to the
 * result as "warnings". A rehearsal has none, and a change for the fleet has its effect on other
 * hosts.
 */
void bg_warn_if_ineffective(json_t *result);
/* As bg_api_print(), for a change: it gives those warnings too. */
int bg_api_print_and_warn(struct bg_call *call, const char *method, const char *path,
			  const char *name, void (*print)(const json_t *result),
			  struct bg_error *err);
