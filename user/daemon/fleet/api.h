/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Between the fleet's module and its routes. All on the loop. */

#include "daemon/fleet/node.h"

extern const struct bg_route bg_fleet_routes[];

int bg_fleet_find(struct bg_node **member, struct bg_error *err);
/* A member without settings, for the caller to stop. */
int bg_fleet_start_leaving(struct bg_daemon *daemon, struct bg_node **member, struct bg_error *err);
json_t *bg_node_describe(struct bg_node *member);
