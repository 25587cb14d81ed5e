/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Carries out what lists_follow.c has decided: downloads rules, and submits them as a change. */

#include "daemon/fleet/lists.h"

/* A list that this node must change. */
struct bg_list_target {
	char name[BG_LIST_NAME_SIZE];
	/* NULL if it is to be removed. */
	const struct bg_fleet_list *list;
	/* What this node's own change did to it, or NULL. */
	const struct bg_update *own;
	/* The rules are not those in force. */
	bool has_new_rules;
	bool is_by_operator;
	/* Targets with the same number become one version. Lower numbers go first. */
	size_t step;
	bool is_done;
	struct bg_staged staged;
	int fd;
};

struct bg_list_plan {
	struct bg_worker *worker;
	const struct bg_manifest *manifest;
	const struct bg_fleet_index *index;
	struct bg_change *own;
	bg_array(struct bg_list_target) targets;
	/* By list, the reason why it stays as it is. */
	json_t *refused;
};

static inline bool bg_target_is_way_back(const struct bg_list_target *target)
{
	return !target->list || target->list->is_rolled_back;
}

/* Does nothing if the rules are here already. */
int bg_target_download(struct bg_node *node, struct bg_list_target *target, struct bg_error *err);
/* Makes a version of the targets of that step. The last step records the manifest as applied. */
int bg_list_plan_enforce(struct bg_list_plan *plan, size_t step, bool is_last,
			 struct bg_error *err);
