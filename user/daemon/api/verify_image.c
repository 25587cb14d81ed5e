/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Builds the version again from the store, and compares it with the kernel's image. */

#include <inttypes.h>

#include "daemon/api/verify.h"
#include "daemon/lists/history.h"

struct comparison {
	/* The version as the catalog has it, with the image that is in the kernel's slot. */
	struct bg_ruleset stored;
	json_t *problems;
	void (*done)(uint64_t version, void *context);
	void *context;
};

static int take_snapshot(struct comparison *comparison, const struct bg_active *active,
			 struct bg_error *err)
{
	const struct bg_ruleset *current = &active->ruleset;
	struct bg_ruleset *stored = &comparison->stored;

	*stored = (struct bg_ruleset){.seed = current->seed,
				      .target_rate = current->target_rate,
				      .fill_alarm = current->fill_alarm};
	memcpy(stored->secret, current->secret, sizeof(stored->secret));
	if (!bg_array_append(&stored->subnets, &current->subnets))
		return bg_fail_memory(err);
	return bg_history_load(&active->core->records, current->version.number, &stored->version,
			       err)
		       ?: bg_array_map_open_slot(
				  &stored->image,
				  bg_datapath_map(current->datapath, "bg_image_slot"), 0, err);
}

static void compare_image(void *context)
{
	struct comparison *comparison = context;
	bg_scoped(bg_builder_free) struct bg_builder builder = {0};
	struct bg_ruleset *stored = &comparison->stored;
	struct bg_error err;
	bool readable = stored->image.data;

	bg_array_each(list, &stored->version.lists)
		if (bg_list_open(list, &err)) {
			bg_add_problem(comparison->problems, "%s", err.message);
			readable = false;
		}
	if (!readable)
		return;
	if (bg_ruleset_compile(stored, &builder, &err))
		bg_add_problem(comparison->problems, "%s", err.message);
	else if (builder.size > stored->image.size ||
		 memcmp(builder.bytes, stored->image.data, builder.size) != 0)
		bg_add_problem(comparison->problems,
			       "the kernel's image differs from version %" PRIu64
			       " in the store; restarting the daemon loads it afresh",
			       stored->version.number);
}

static void finish(void *context)
{
	struct comparison *comparison = context;

	comparison->done(comparison->stored.version.number, comparison->context);
	bg_ruleset_free(&comparison->stored);
	free(comparison);
}

void bg_verify_image(const struct bg_active *active, json_t *problems,
		     void (*done)(uint64_t version, void *context), void *context)
{
	struct comparison *comparison = malloc(sizeof(*comparison));
	struct bg_error err;

	if (!comparison) {
		bg_add_problem(problems, "out of memory");
		done(active->ruleset.version.number, context);
		return;
	}
	*comparison = (struct comparison){.problems = problems, .done = done, .context = context};
	if (take_snapshot(comparison, active, &err) ||
	    bg_work_start(&active->core->loop, compare_image, finish, comparison, &err)) {
		bg_add_problem(problems, "%s", err.message);
		finish(comparison);
	}
}
