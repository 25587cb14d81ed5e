/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* A version together with what enforces it. */

#include "compile/compile.h"
#include "daemon/enforce/exemptions.h"
#include "kernel/datapath.h"

struct bg_ruleset {
	struct bg_version version;
	/* The rest of the compiler's input. Only subnets that some list loses are kept. */
	bg_subnet_array subnets;
	uint64_t seed;
	__u64 secret[4];
	double target_rate, fill_alarm;

	/* As it was when the build began, for reports. */
	bg_protected_array protected;

	struct bg_array_map image;
	/* While it is being built: NULL if the running datapath will do. */
	struct bg_datapath *datapath;
	double build_seconds;
	/* Why it runs without the name parsers that it wanted, or empty. */
	struct bg_error names_failure;
};

void bg_ruleset_free(struct bg_ruleset *live);

static inline const struct bg_image *bg_ruleset_image(const struct bg_ruleset *live)
{
	return live->image.data;
}

/* On the loop: starts `next` from a version, the configuration and the host as they are now. */
int bg_ruleset_plan(struct bg_ruleset *next, const struct bg_daemon *daemon,
		    const struct bg_version *version, struct bg_error *err);

/* The next three may run on any thread. */

int bg_ruleset_compile(const struct bg_ruleset *live, struct bg_builder *builder,
		       struct bg_error *err);
/* Compiles `next` and loads its image. */
int bg_ruleset_build(struct bg_ruleset *next, const struct bg_ruleset *current,
		     struct bg_error *err);
/*
 * Makes a datapath for `next` if the running one does not fit. If the name parsers do not load, it
 * fails with `insists_on_names`, and otherwise filters addresses only and sets `names_failure`.
 */
int bg_ruleset_fit(struct bg_ruleset *next, const struct bg_ruleset *current, bool has_name_bans,
		   bool insists_on_names, struct bg_error *err);

/* On the loop: puts `next` in force, and leaves what it replaced in `next`. */
int bg_ruleset_install(struct bg_daemon *daemon, struct bg_ruleset *next, struct bg_error *err);
/* At start: adopts what is attached, and installs the catalog's newest version. */
int bg_ruleset_restore(struct bg_daemon *daemon, struct bg_error *err);
/* At start, once the bans are loaded: turns the name parsers on if only bans need them. */
void bg_ruleset_enable_names(struct bg_daemon *daemon);
/* Asks for attention while there are rules or bans of names, and no parsers for them. */
void bg_ruleset_check_names(const struct bg_daemon *daemon);

/* Whether a change of the host or the configuration calls for a new image. */
bool bg_ruleset_is_outdated(struct bg_daemon *daemon);

bool bg_list_filters_names(const struct bg_list *list);
/* Makes `list->segment` the list's own and safe to read, opening it again if need be. */
int bg_list_open(struct bg_list *list, struct bg_error *err);
/* The segment, or NULL if it is damaged. For reading within one turn of the loop. */
const struct bg_segment *bg_list_segment(struct bg_list *list);
