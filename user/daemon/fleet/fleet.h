/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What the rest of the daemon needs of the fleet. */

#include "base/span.h"
#include "daemon/bans/bans.h"
#include "daemon/lists/change.h"

/* A fleet's list NAME is this and NAME on every host. */
#define BG_FLEET_PREFIX "fleet:"

/* Checks the [fleet] section as a whole, fills in its defaults and resolves its paths. */
int bg_fleet_complete_settings(json_t *settings, const char *config_path, struct bg_error *err);

/* Reads the option `fleet`, and refuses it on a host that cannot publish. */
int bg_fleet_is_requested(const struct bg_request *request, bool *requested, struct bg_error *err);
/* With that option, makes the change and its updates so far the fleet's. */
int bg_fleet_claim(struct bg_change *change, const struct bg_request *request,
		   struct bg_error *err);
/* Puts the prefix in front of `name`, unless it is there. */
void bg_fleet_name_list(char out[BG_LABEL_MAX + 17], const char *name);

/* For bg_change_submit(): tries the change here, publishes it, and then enforces it. */
void bg_fleet_publish_change(struct bg_change *change);
/* As bg_entries_submit(). With `all`, a removal is of every key that the owner holds. */
void bg_fleet_publish_entries(const struct bg_entry_edit *edit, bool all, struct bg_span lines,
			      bg_entries_done *done, void *context);

/* The addresses of the NATS servers, as an array of texts. No rule may cut them off. */
const json_t *bg_fleet_server_addresses(void);
