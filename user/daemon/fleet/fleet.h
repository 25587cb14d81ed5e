/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * daemon/fleet owns this host's part in a fleet, which is called its node. The functions here run
 * on the loop. Four threads, called workers, do all that blocks:
 *
 *   link      connects to NATS, reads the manifest in case an announcement was lost, and reports
 *   entries   follows and publishes bans and allows, so that no ban waits for a download
 *   lists     follows and publishes lists, once the entries of the same revision are in force
 *   repair    puts back what the store has lost
 *
 * A change is tried here, stored as chunks, named in a new manifest, announced, and then followed
 * like any other node's. A worker reaches the other parts only through calls on the loop, which
 * give it copies and counted references.
 */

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
int bg_fleet_repair(struct bg_fleet *fleet, bool force, bg_fleet_done *done, void *context,
		    struct bg_error *err);
int bg_fleet_leave(struct bg_fleet *fleet, bg_fleet_done *done, void *context,
		   struct bg_error *err);

/* `fleet keygen`. It needs no daemon. */
int bg_fleet_make_signing_key(const char *path, json_t **result, struct bg_error *err);
