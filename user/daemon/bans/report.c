/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/bans/report.h"

#include "daemon/core/metrics.h"
#include "daemon/core/status.h"

json_t *bg_entries_traffic(const struct bg_active *active)
{
	struct bg_list_counters counters;

	bg_datapath_sum(active->ruleset.datapath, "bg_list_counts", BG_LIST_BANS, &counters,
			sizeof(counters));
	return json_pack("{so so}", "drop", bg_traffic_json(counters.dropped), "flag",
			 bg_traffic_json(counters.flagged));
}

static void describe(void *part, json_t *status)
{
	const struct bg_active *active = part;
	struct bg_overlay_info overlay = bg_overlay_info(active->overlays[BG_OVERLAY_BANS]);
	struct bg_filter_report report = {.name = "bans",
					  .bits = 64ULL * overlay.gate.words,
					  .keys = overlay.entries,
					  .hashes = overlay.gate.hashes,
					  .target_rate = active->ruleset.target_rate,
					  .health = overlay.health};
	struct bg_stats stats;
	json_t *described = bg_entries_traffic(active);

	bg_datapath_sum(active->ruleset.datapath, "bg_stats", 0, &stats, sizeof(stats));
	report.counts = stats.ban_gate;
	if (overlay.entries)
		bg_status_add_filter(status, &report);
	json_object_set_new(described, "bans", json_integer(overlay.entries));
	json_object_set_new(described, "allows",
			    json_integer(bg_overlay_count(active->overlays[BG_OVERLAY_EXEMPTIONS],
							  BG_IS_ALLOWED)));
	json_object_set_new(status, "bans", described);
}

static void measure(bg_unused void *part, const json_t *status, struct bg_metrics *metrics)
{
	static const struct bg_metric_member members[] = {
		{"bans", {"bans", BG_GAUGE, "Keys that are banned."}},
		{"allows", {"allows", BG_GAUGE, "Keys that are allowed one by one."}},
		{0},
	};

	bg_measure_members(metrics, members, json_object_get(status, "bans"));
}

const struct bg_module bg_entries_report = {.describe = describe, .measure = measure};
