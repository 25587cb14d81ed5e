/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What the rest of the daemon needs of the fleet. All of it runs on the loop. */

#include "daemon/bans/publisher.h"

struct bg_fleet;

int bg_fleet_new(struct bg_fleet **fleet, struct bg_core *core, struct bg_active *active,
		 struct bg_changes *changes, struct bg_bans *bans, struct bg_error *err);
/* It tries a change here, publishes it, and then enforces it. */
struct bg_publisher bg_fleet_publisher(struct bg_fleet *fleet);

/* It owns `result`, which may be NULL, and may have one with a failure too. */
typedef void bg_fleet_done(int rc, const struct bg_error *err, json_t *result, void *context);

/* `fleet`, `fleet repair` and `fleet leave`. After a failure, `done` is not called. */
int bg_fleet_list_hosts(struct bg_fleet *fleet, bg_fleet_done *done, void *context,
			struct bg_error *err);
int bg_fleet_repair(struct bg_fleet *fleet, bg_fleet_done *done, void *context,
		    struct bg_error *err);
int bg_fleet_leave(struct bg_fleet *fleet, bg_fleet_done *done, void *context,
		   struct bg_error *err);

/* `fleet keygen`. It needs no daemon. */
int bg_fleet_make_signing_key(const char *path, json_t **result, struct bg_error *err);
