/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/ruleset.h"

#include "base/clock.h"
#include "base/log.h"
#include "kernel/connections.h"
#include <fcntl.h>

void bg_ruleset_free(struct bg_ruleset *ruleset)
{
	bg_version_free(&ruleset->version);
	free(ruleset->subnets.items);
	free(ruleset->protected.items);
	if (!ruleset->is_copy) {
		bg_array_map_close(&ruleset->image);
		bg_datapath_free(ruleset->datapath);
	}
	*ruleset = (struct bg_ruleset){0};
}

int bg_ruleset_copy(struct bg_ruleset *copy, const struct bg_ruleset *ruleset, struct bg_error *err)
{
	*copy = *ruleset;
	copy->is_copy = true;
	copy->subnets = (bg_subnet_array){0};
	copy->protected = (bg_protected_array){0};
	if (!bg_version_copy(&copy->version, &ruleset->version) ||
	    !bg_array_append(&copy->subnets, &ruleset->subnets))
		return bg_fail_memory(err);
	return 0;
}

static bool note_range(const struct bg_rule *rule, void *found)
{
	*(bool *)found = !rule->exception && rule->range.first != rule->range.last;
	return !*(bool *)found;
}

static bool is_excluded(const struct bg_version *version, const struct bg_subnet *subnet)
{
	struct bg_rule key;
	bool found = false;

	key.kind = subnet->family;
	key.range = (struct bg_range){subnet->address, subnet->address};
	bg_array_each(list, &version->lists)
		if (!found && bg_list_is_guarded(list) && list->segment)
			bg_segment_match(list->segment, &key, note_range, &found, NULL);
	return found;
}

void bg_keep_excluded_subnets(bg_subnet_array *subnets, const struct bg_version *version)
{
	size_t kept = 0;

	bg_array_each(subnet, subnets)
		if (is_excluded(version, subnet))
			subnets->items[kept++] = *subnet;
	subnets->count = kept;
}

int bg_ruleset_compile(const struct bg_ruleset *ruleset, struct bg_builder *builder,
		       struct bg_error *err)
{
	bg_autofree struct bg_compile_list *lists =
		calloc(ruleset->version.lists.count + 1, sizeof(*lists));
	struct bg_compile_input input = {
		.lists = lists,
		.subnets = {ruleset->subnets.items, ruleset->subnets.count},
		.version = ruleset->version.number,
		.seed = ruleset->seed,
		.target_rate = ruleset->target_rate,
		.fill_alarm = ruleset->fill_alarm,
	};

	if (!lists)
		return bg_fail_memory(err);
	memcpy(input.secret, ruleset->secret, sizeof(input.secret));
	bg_array_each(list, &ruleset->version.lists)
		if (list->segment)
			lists[input.list_count++] = (struct bg_compile_list){
				list->segment, bg_list_verdict(list), list->options.direction,
				bg_list_is_guarded(list)};
	return bg_compile(builder, &input, err);
}

int bg_ruleset_build(struct bg_ruleset *next, const struct bg_ruleset *current,
		     struct bg_error *err)
{
	bg_scoped(bg_builder_free) struct bg_builder builder = {0};
	int64_t started = bg_clock_ns(CLOCK_MONOTONIC);
	int rc;

	bg_keep_excluded_subnets(&next->subnets, &next->version);
	rc = bg_ruleset_compile(next, &builder, err)
		     ?: bg_image_load(&next->image, bg_builder_image(&builder), current->image.size,
				      err);
	next->build_seconds = (bg_clock_ns(CLOCK_MONOTONIC) - started) / 1e9;
	return rc;
}

static int make_datapath(struct bg_ruleset *next, const struct bg_datapath *running,
			 struct bg_features features, struct bg_error *err)
{
	int rc;

	if (bg_datapath_fits(running, &next->image, features))
		return 0;
	rc = bg_datapath_new(&next->datapath, &next->image, features, running, err)
		     ?: bg_datapath_warm(next->datapath, running, err);
	/* The first attach is too late to learn of the verifier's refusal. Every link needs this.
	 */
	if (!rc && features.names)
		rc = bg_datapath_program(next->datapath, BG_HOOK_TC_EGRESS, err);
	if (rc >= 0)
		return 0;
	bg_datapath_free(bg_move(&next->datapath));
	return rc;
}

struct bg_features bg_version_features(const struct bg_version *version, bool has_name_bans)
{
	struct bg_features features = {.names = has_name_bans};

	bg_array_each(list, &version->lists) {
		features.conversations |= list->options.direction != BG_DIRECTION_BOTH;
		features.names |= bg_list_filters_names(list);
	}
	return features;
}

int bg_ruleset_fit(struct bg_ruleset *next, const struct bg_ruleset *current, bool has_name_bans,
		   bool insists_on_names, struct bg_error *err)
{
	struct bg_features features = bg_version_features(&next->version, has_name_bans);
	int rc = make_datapath(next, current->datapath, features, err);

	if (rc && features.names && !insists_on_names) {
		next->names_failure = *err;
		features.names = false;
		rc = make_datapath(next, current->datapath, features, err);
	}
	if (!rc && features.conversations &&
	    bg_connections_seed(next->datapath ?: current->datapath, bg_ruleset_image(next), err))
		bg_log("%s", err->message);
	return rc;
}

int bg_ruleset_reuse_image(struct bg_ruleset *next, const struct bg_ruleset *current,
			   struct bg_error *err)
{
	next->seed = current->seed;
	next->target_rate = current->target_rate;
	next->fill_alarm = current->fill_alarm;
	next->build_seconds = current->build_seconds;
	next->subnets.count = 0;
	if (!bg_array_append(&next->subnets, &current->subnets))
		return bg_fail_memory(err);
	return bg_array_map_open(&next->image, fcntl(current->image.fd, F_DUPFD_CLOEXEC, 3), err);
}

int bg_ruleset_swap(const struct bg_ruleset *next, const struct bg_ruleset *current,
		    struct bg_error *err)
{
	return next->datapath ? 0 : bg_datapath_swap(current->datapath, &next->image, err);
}
