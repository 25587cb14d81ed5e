/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* For use by the two lists files. */

#include "daemon/fleet/store.h"

/* Appends the head's lists to `index`. */
int bg_lists_load_index(struct bg_node *member, const struct bg_manifest *head,
			bg_fleet_index *index, struct bg_error *err);
/*
 * Enforces `index`, which is that of `head`, as one version. `own` is NULL, or the change that
 * this host has published: its files spare a download, and its sources are recorded.
 */
int bg_lists_apply(struct bg_worker *lane, const struct bg_manifest *head,
		   const bg_fleet_index *index, struct bg_change *own, struct bg_error *err);

/* The list as an index would have it, but for where its segment is stored. */
struct bg_fleet_list bg_fleet_list_of(const struct bg_list *list);
