/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/sets/sets.h"

#include "base/log.h"
#include "base/paths.h"
#include "daemon/core/status.h"
#include "set/report.h"

static void load_all(void *context)
{
	struct bg_set_keeper *keeper = context;
	struct bg_error err;

	for (struct bg_set *set = NULL; (set = bg_sets_next(keeper->sets, set));)
		if (bg_set_load(set, &err))
			bg_log("%s", err.message);
}

static void maintain_all(void *context)
{
	struct bg_set_keeper *keeper = context;

	for (struct bg_set *set = NULL; (set = bg_sets_next(keeper->sets, set));)
		bg_set_maintain(set);
}

static void end_maintenance(void *context)
{
	struct bg_set_keeper *keeper = context;

	keeper->is_maintaining = false;
}

/* A thread that cannot start is tried again at the next tick, and requests load what they need. */
static void in_background(struct bg_set_keeper *keeper, void (*run)(void *context))
{
	bg_autoset struct bg_set *any = bg_sets_next(keeper->sets, NULL);
	struct bg_error err;

	if (any && !keeper->is_maintaining)
		keeper->is_maintaining =
			!bg_work_start(&keeper->core->loop, run, end_maintenance, keeper, &err);
}

static void open_sets(struct bg_set_keeper *keeper)
{
	if (bg_sets_open(&keeper->sets, bg_path(BG_PLACE_STATE, "sets").text,
			 keeper->core->config.fill_alarm, &keeper->unreadable)) {
		bg_trouble_set(&keeper->core->troubles, BG_TROUBLE_SETS, "no set can be used: %s",
			       keeper->unreadable.message);
		return;
	}
	bg_trouble_clear(&keeper->core->troubles, BG_TROUBLE_SETS);
	in_background(keeper, load_all);
}

static void reload(void *part)
{
	struct bg_set_keeper *keeper = part;

	if (keeper->sets)
		bg_sets_set_fill_alarm(keeper->sets, keeper->core->config.fill_alarm);
}

static void tick(void *part)
{
	struct bg_set_keeper *keeper = part;

	if (keeper->sets)
		in_background(keeper, maintain_all);
	else
		open_sets(keeper);
}

static void describe_filter(json_t *status, const struct bg_set_info *info)
{
	static const char *const unknowable[] = {"observed_rate", "negatives", "false_positives",
						 "hits"};
	json_t *filters = json_object_get(status, "filters");
	char name[sizeof("set:") + BG_LABEL_MAX];
	struct bg_filter_report report = {
		.name = name,
		.bits = info->filter.shape.bits,
		.keys = info->keys,
		.hashes = info->filter.shape.hashes,
		.target_rate = info->options.rate,
		.health = {info->health.fill_ratio, info->health.predicted_rate},
		.counts = {.negatives = info->filter_lookups.negatives,
			   .false_positives = info->filter_lookups.false_positives,
			   .hits = info->filter_lookups.hits},
	};

	snprintf(name, sizeof(name), "set:%s", info->name);
	bg_status_add_filter(status, &report);
	for (size_t i = 0; info->options.approximate && i < bg_count_of(unknowable); i++)
		json_object_del(json_array_get(filters, json_array_size(filters) - 1),
				unknowable[i]);
}

static void describe(void *part, json_t *status)
{
	struct bg_set_keeper *keeper = part;
	struct bg_set_info info;

	for (struct bg_set *set = NULL; keeper->sets && (set = bg_sets_next(keeper->sets, set));) {
		bg_set_describe(set, &info);
		if (bg_set_warning(&info))
			bg_status_attention(status, "set '%s': %s", info.name,
					    bg_set_warning(&info));
		if (info.loaded)
			describe_filter(status, &info);
	}
}

static void stop(void *part)
{
	struct bg_set_keeper *keeper = part;

	if (keeper->sets)
		bg_sets_forget_digests(keeper->sets);
}

int bg_set_keeper_new(struct bg_set_keeper **made, struct bg_core *core, struct bg_error *err)
{
	static const struct bg_module module = {
		.reload = reload, .tick = tick, .describe = describe, .stop = stop};
	struct bg_set_keeper *keeper = *made = bg_part_new(core, &module, sizeof(*keeper));

	if (!keeper)
		return bg_fail_memory(err);
	keeper->core = core;
	open_sets(keeper);
	return 0;
}
