/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Stands in for the fleet in a build with WITH_FLEET=0, and refuses every way into one. */

#include "daemon/core/status.h"
#include "daemon/fleet/records.h"

struct bg_fleet {
	struct bg_core *core;
	struct bg_changes *changes;
};

static int refuse(struct bg_error *err)
{
	return bg_fail(err, -EPERM, BG_WITHOUT_FLEETS);
}

static int check(bg_unused const struct bg_publisher *publisher, struct bg_error *err)
{
	return refuse(err);
}

/* A list that another build published from this state directory still comes up for a refresh. */
static void submit_change(const struct bg_publisher *publisher, struct bg_change *change)
{
	struct bg_error err;

	bg_changes_refuse(((struct bg_fleet *)publisher->part)->changes, change, refuse(&err),
			  &err);
}

struct bg_publisher bg_fleet_publisher(struct bg_fleet *fleet)
{
	return (struct bg_publisher){.origin = BG_ORIGIN_FLEET,
				     .check = check,
				     .submit_change = submit_change,
				     .part = fleet};
}

int bg_fleet_list_hosts(bg_unused struct bg_fleet *fleet, bg_unused bg_fleet_done *done,
			bg_unused void *context, struct bg_error *err)
{
	return refuse(err);
}

int bg_fleet_repair(bg_unused struct bg_fleet *fleet, bg_unused bool force,
		    bg_unused bg_fleet_done *done, bg_unused void *context, struct bg_error *err)
{
	return refuse(err);
}

int bg_fleet_leave(bg_unused struct bg_fleet *fleet, bg_unused bg_fleet_done *done,
		   bg_unused void *context, struct bg_error *err)
{
	return refuse(err);
}

int bg_fleet_make_signing_key(bg_unused const char *path, bg_unused json_t **result,
			      struct bg_error *err)
{
	return refuse(err);
}

static void describe(void *part, json_t *status)
{
	if (bg_fleet_has_leftovers(&((struct bg_fleet *)part)->core->records))
		bg_status_attention(
			status,
			"a fleet's last lists and bans stay in force, and this bloomgated was built without fleets: run 'bloomgate fleet leave' with one that has them");
}

int bg_fleet_new(struct bg_fleet **fleet, struct bg_core *core, bg_unused struct bg_active *active,
		 struct bg_changes *changes, bg_unused struct bg_bans *bans, struct bg_error *err)
{
	static const struct bg_module module = {.describe = describe};

	*fleet = bg_part_new(core, &module, sizeof(**fleet));
	if (!*fleet)
		return bg_fail_memory(err);
	**fleet = (struct bg_fleet){core, changes};
	return 0;
}
