/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "base/json.h"

/*
 * After a change of rules: says on stderr why they have no effect, if so, and adds that to the
 * result as "warnings". A rehearsal has none, and a change for the fleet has its effect on other
 * hosts.
 */
void bg_warn_if_ineffective(json_t *result);
