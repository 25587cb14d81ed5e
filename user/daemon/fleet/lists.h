/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* For use by the two lists files. */

#include "daemon/fleet/store.h"

/* Appends the manifest's lists to `index`. */
int bg_lists_load_index(struct bg_node *node, const struct bg_manifest *manifest,
			bg_fleet_index *index, struct bg_error *err);
/*
 * Enforces `index`, which is that of `manifest`, as one version. `own` is NULL, or the change that
 * this host has published: its files spare a download, and its sources are recorded.
 */
int bg_lists_apply(struct bg_worker *worker, const struct bg_manifest *manifest,
		   const bg_fleet_index *index, struct bg_change *own, struct bg_error *err);

/* The list as an index would have it, but for where its segment is stored. */
struct bg_fleet_list bg_fleet_list_of(const struct bg_list *list);
