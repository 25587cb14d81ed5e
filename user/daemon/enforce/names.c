/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/names.h"

#include "daemon/core/metrics.h"
#include "datapath/tables/name_stats.h"

static const char *const verdicts[BG_VERDICTS] = {
	[BG_PASS] = "pass", [BG_FLAG] = "flag", [BG_DROP] = "drop"};

static const char *const protocols[BG_MATCH_KINDS] = {
	[BG_MATCH_DNS] = "dns",
	[BG_MATCH_TLS] = "tls",
	[BG_MATCH_HTTP] = "http",
	[BG_MATCH_QUIC] = "quic",
};

static struct bg_name_stats read_stats(const struct bg_active *active)
{
	struct bg_name_stats stats;

	bg_datapath_sum(active->ruleset.datapath, BG_NAME_STATS_MAP, 0, &stats, sizeof(stats));
	return stats;
}

static json_t *by_verdict(const __u64 counts[BG_VERDICTS])
{
	json_t *object = json_object();

	for (int verdict = 0; verdict < BG_VERDICTS; verdict++)
		json_object_set_new(object, verdicts[verdict], json_integer(counts[verdict]));
	return object;
}

static void describe(void *part, json_t *status)
{
	const struct bg_active *active = part;
	struct bg_name_stats stats = read_stats(active);
	json_t *looked_up = json_object(), *uninspected = json_object();

	for (int kind = BG_MATCH_DNS; kind < BG_MATCH_KINDS; kind++)
		json_object_set_new(looked_up, protocols[kind], by_verdict(stats.names[kind]));
	for (int reason = 0; reason < BG_UNINSPECTED_REASONS; reason++)
		json_object_set_new(uninspected, bg_uninspected_reason_name(reason),
				    json_integer(stats.uninspected[reason]));
	json_object_set_new(status, "names",
			    json_pack("{sosososI}", "judged", looked_up, "cname_targets",
				      by_verdict(stats.cname_targets), "uninspected", uninspected,
				      "reordered_segments", (json_int_t)stats.reordered_segments));
}

static void measure(bg_unused void *part, const json_t *status, struct bg_metrics *metrics)
{
	static const struct bg_metric looked_up = {"names_total", BG_COUNTER,
						   "Names looked up, by protocol and verdict."};
	static const struct bg_metric targets = {
		"cname_targets_total", BG_COUNTER,
		"The DNS names looked up that were CNAME targets."};
	static const struct bg_metric uninspected = {
		"names_uninspected_total", BG_COUNTER,
		"Messages and packets that passed without being read in full, by reason."};
	static const struct bg_metric_member members[] = {
		{"reordered_segments",
		 {"reordered_segments_total", BG_COUNTER,
		  "TCP segments that were kept because they came before their turn."}},
		{0},
	};
	const json_t *names = json_object_get(status, "names");
	const char *protocol, *label;
	json_t *counts, *count;

	json_object_foreach(json_object_get(names, "judged"), protocol, counts)
		json_object_foreach(counts, label, count)
			bg_measure(metrics, &looked_up, json_number_value(count), "protocol",
				   protocol, "verdict", label);
	json_object_foreach(json_object_get(names, "cname_targets"), label, count)
		bg_measure(metrics, &targets, json_number_value(count), "verdict", label);
	json_object_foreach(json_object_get(names, "uninspected"), label, count)
		bg_measure(metrics, &uninspected, json_number_value(count), "reason", label);
	bg_measure_members(metrics, members, names);
}

const struct bg_module bg_names_report = {.describe = describe, .measure = measure};
