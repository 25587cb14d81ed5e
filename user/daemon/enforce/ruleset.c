/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/ruleset.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "config/config.h"
#include "daemon/core/troubles.h"
#include "daemon/daemon.h"
#include "kernel/connections.h"
#include "store/segment_store.h"

void bg_ruleset_free(struct bg_ruleset *live)
{
	bg_version_free(&live->version);
	free(live->subnets.items);
	free(live->protected.items);
	bg_array_map_close(&live->image);
	bg_datapath_free(live->datapath);
	*live = (struct bg_ruleset){0};
}

int bg_list_open(struct bg_list *list, struct bg_error *err)
{
	struct bg_segment *segment;
	int rc;

	if (list->segment && !bg_segment_is_intact(list->segment))
		bg_segment_close(bg_move(&list->segment));
	if (list->segment && !strcmp(list->segment->digest.hex, list->digest.hex))
		return 0;
	rc = bg_segment_store_open(&list->digest, &segment, err);
	list->unreadable = rc == -EBADMSG || rc == -ENOENT ? 0 : -rc;
	if (list->unreadable)
		return bg_fail_in(err, -EIO, "list '%s' cannot be read", list->name);
	if (rc)
		return bg_fail_in(err, -EBADMSG, "list '%s' must be pushed again or removed",
				  list->name);
	bg_segment_close(list->segment);
	list->segment = segment;
	return 0;
}

const struct bg_segment *bg_list_segment(struct bg_list *list)
{
	struct bg_error err;

	if (list->segment && !bg_segment_is_intact(list->segment) && bg_list_open(list, &err))
		bg_log("%s", err.message);
	return list->segment;
}

static bool note_range(const struct bg_rule *rule, void *found)
{
	*(bool *)found = !rule->exception && rule->range.first != rule->range.last;
	return !*(bool *)found;
}

static bool is_lost(struct bg_version *version, const struct bg_subnet *subnet)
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

static void keep_lost_subnets(bg_subnet_array *subnets, struct bg_version *version)
{
	size_t kept = 0;

	bg_array_each(subnet, subnets)
		if (is_lost(version, subnet))
			subnets->items[kept++] = *subnet;
	subnets->count = kept;
}

static double filter_setting(const struct bg_daemon *daemon, const char *key)
{
	return bg_json_number(bg_config_section(daemon->config, "filter"), key);
}

int bg_ruleset_plan(struct bg_ruleset *next, const struct bg_daemon *daemon,
		    const struct bg_version *version, struct bg_error *err)
{
	*next = (struct bg_ruleset){
		.target_rate = filter_setting(daemon, "target_rate"),
		.fill_alarm = filter_setting(daemon, "fill_alarm"),
	};
	bg_random_bytes(&next->seed, sizeof(next->seed));
	memcpy(next->secret, daemon->secret, sizeof(next->secret));
	if (!bg_version_copy(&next->version, version) ||
	    !bg_array_append(&next->subnets, bg_exemptions_subnets()) ||
	    !bg_array_append(&next->protected, bg_exemptions_entries()))
		return bg_fail_memory(err);
	return 0;
}

bool bg_ruleset_is_outdated(struct bg_daemon *daemon)
{
	const bg_subnet_array *subnets = bg_exemptions_subnets();
	struct bg_ruleset *live = &daemon->live;
	bg_autoarray bg_subnet_array now = {0};

	if (live->target_rate != filter_setting(daemon, "target_rate") ||
	    live->fill_alarm != filter_setting(daemon, "fill_alarm"))
		return true;
	bg_array_each(list, &live->version.lists)
		bg_list_segment(list);
	if (!bg_array_append(&now, subnets))
		return false;
	keep_lost_subnets(&now, &live->version);
	for (size_t i = 0; i < now.count && i < live->subnets.count; i++)
		if (now.items[i].address != live->subnets.items[i].address ||
		    memcmp(&now.items[i].range, &live->subnets.items[i].range,
			   sizeof(struct bg_range)) != 0)
			return true;
	return now.count != live->subnets.count;
}

int bg_ruleset_compile(const struct bg_ruleset *live, struct bg_builder *builder,
		       struct bg_error *err)
{
	bg_autofree struct bg_compile_list *lists =
		calloc(live->version.lists.count + 1, sizeof(*lists));
	struct bg_compile_input input = {
		.lists = lists,
		.subnets = {live->subnets.items, live->subnets.count},
		.version = live->version.number,
		.seed = live->seed,
		.target_rate = live->target_rate,
		.fill_alarm = live->fill_alarm,
	};

	if (!lists)
		return bg_fail_memory(err);
	memcpy(input.secret, live->secret, sizeof(input.secret));
	bg_array_each(list, &live->version.lists)
		if (list->segment)
			lists[input.list_count++] =
				(struct bg_compile_list){list->segment, bg_list_verdict(list),
							 list->direction, bg_list_is_guarded(list)};
	return bg_compile(builder, &input, err);
}

int bg_ruleset_build(struct bg_ruleset *next, const struct bg_ruleset *current,
		     struct bg_error *err)
{
	bg_scoped(bg_builder_free) struct bg_builder builder = {0};
	int64_t started = bg_clock_ns(CLOCK_MONOTONIC);
	int rc;

	keep_lost_subnets(&next->subnets, &next->version);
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

bool bg_list_filters_names(const struct bg_list *list)
{
	return list->segment && list->action != BG_ALLOW &&
	       list->segment->rules.domains.count + list->segment->rules.urls.count;
}

static struct bg_features features_for(const struct bg_version *version, bool has_name_bans)
{
	struct bg_features features = {.names = has_name_bans};

	bg_array_each(list, &version->lists) {
		features.conversations |= list->direction != BG_DIRECTION_BOTH;
		features.names |= bg_list_filters_names(list);
	}
	return features;
}

int bg_ruleset_fit(struct bg_ruleset *next, const struct bg_ruleset *current, bool has_name_bans,
		   bool insists_on_names, struct bg_error *err)
{
	struct bg_features features = features_for(&next->version, has_name_bans);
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

static void exchange(struct bg_daemon *daemon, struct bg_ruleset *next)
{
	struct bg_ruleset old = daemon->live;

	if (!next->datapath)
		next->datapath = bg_move(&old.datapath);
	daemon->live = *next;
	*next = old;
	bg_daemon_control(daemon)->instance = daemon->instance;
	memcpy(bg_daemon_control(daemon)->secret, daemon->secret, sizeof(daemon->secret));
}

int bg_ruleset_install(struct bg_daemon *daemon, struct bg_ruleset *next, struct bg_error *err)
{
	int rc = next->datapath ? 0 : bg_datapath_swap(daemon->live.datapath, &next->image, err);

	exchange(daemon, next);
	bg_modules_call(installed, daemon);
	return rc;
}

void bg_ruleset_enable_names(struct bg_daemon *daemon)
{
	struct bg_ruleset *live = &daemon->live, next = {.image = live->image};
	struct bg_features features = bg_datapath_features(live->datapath);
	struct bg_error err;

	features.names = true;
	if (!live->names_failure.message[0] && make_datapath(&next, live->datapath, features, &err))
		live->names_failure = err;
	if (next.datapath) {
		bg_datapath_free(live->datapath);
		live->datapath = next.datapath;
	}
}

void bg_ruleset_check_names(const struct bg_daemon *daemon)
{
	const struct bg_ruleset *live = &daemon->live;

	if (live->names_failure.message[0] &&
	    features_for(&live->version, bg_daemon_control(daemon)->hints[BG_OVERLAY_BANS].names)
		    .names)
		bg_trouble_set(BG_TROUBLE_NAMES, "names are not filtered, only addresses: %s",
			       live->names_failure.message);
	else
		bg_trouble_clear(BG_TROUBLE_NAMES);
}

/* The newest rules of the list that can still be read are better than none. */
static void open_older_segment(struct bg_daemon *daemon, struct bg_list *list,
			       const bg_version_numbers *numbers)
{
	for (size_t i = 1; !list->segment && i < numbers->count; i++) {
		bg_scoped(bg_version_free) struct bg_version version = {0};
		const struct bg_list *older;
		struct bg_error ignored;

		if (!bg_catalog_load_version(daemon->catalog, numbers->items[i], &version,
					     &ignored) &&
		    (older = bg_version_find(&version, list->name)) &&
		    !bg_segment_store_open(&older->digest, &list->segment, &ignored))
			bg_log("list '%s' falls back on its rules of version %llu", list->name,
			       (unsigned long long)version.number);
	}
}

/* Whether every list could be opened. */
static bool open_segments(struct bg_daemon *daemon, struct bg_version *version,
			  const bg_version_numbers *numbers)
{
	bool healthy = true;

	bg_array_each(list, &version->lists) {
		struct bg_error err;

		if (!bg_list_open(list, &err))
			continue;
		bg_log("%s", err.message);
		healthy = false;
		open_older_segment(daemon, list, numbers);
	}
	return healthy;
}

/* What the kernel still holds is better than what is left on disk. */
static bool keep_attached_image(struct bg_ruleset *next, const struct bg_datapath *adopted)
{
	struct bg_error ignored;

	if (!adopted ||
	    bg_array_map_open_slot(&next->image, bg_datapath_map(adopted, "bg_image_slot"), 0,
				   &ignored))
		return false;
	if (bg_ruleset_image(next)->version != next->version.number) {
		bg_array_map_close(&next->image);
		return false;
	}
	keep_lost_subnets(&next->subnets, &next->version);
	bg_log("the kernel keeps its own copy of version %llu",
	       (unsigned long long)next->version.number);
	return true;
}

int bg_ruleset_restore(struct bg_daemon *daemon, struct bg_error *err)
{
	bg_scoped(bg_version_free) struct bg_version version = {0};
	bg_scoped(bg_ruleset_free) struct bg_ruleset next = {0};
	bg_autoarray bg_version_numbers numbers = {0};
	struct bg_datapath *adopted = bg_datapath_adopt(daemon->instance);
	int rc;

	daemon->live.datapath = adopted;
	if (adopted && bg_datapath_control(adopted))
		memcpy(daemon->secret, bg_daemon_control(daemon)->secret, sizeof(daemon->secret));
	else
		bg_random_bytes(daemon->secret, sizeof(daemon->secret));
	rc = bg_catalog_version_numbers(daemon->catalog, &numbers, err)
		     ?: bg_catalog_load_version(daemon->catalog, numbers.count ? numbers.items[0] : 0, &version, err)
		     ?: bg_exemptions_scan(err)
		     ?: bg_ruleset_plan(&next, daemon, &version, err);
	if (rc)
		return rc;
	if (open_segments(daemon, &next.version, &numbers) || !keep_attached_image(&next, adopted))
		rc = bg_ruleset_build(&next, &daemon->live, err);
	if (!rc)
		rc = bg_ruleset_fit(&next, &daemon->live,
				    adopted && bg_datapath_features(adopted).names, false, err);
	if (!rc)
		exchange(daemon, &next);
	for (int id = 0; !rc && id < BG_OVERLAYS; id++)
		rc = bg_overlay_new(&daemon->overlays[id], daemon->live.datapath, id,
				    daemon->live.target_rate, err);
	return rc;
}
