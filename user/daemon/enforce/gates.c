/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The health of the image's gates, and a new seed for one that has drifted. */

#include <sys/param.h>

#include "base/log.h"
#include "daemon/core/metrics.h"
#include "daemon/core/status.h"
#include "daemon/enforce/links.h"
#include "daemon/lists/change.h"
#include "datapath/tables/name_stats.h"

enum { FIRST_PAUSE_SECONDS = 10, LONGEST_PAUSE_SECONDS = 3600, WINDOW_LOOKUPS = 100000 };

static const char *const gate_names[BG_GATES] = {
	[BG_GATE_IPV4] = "ipv4",
	[BG_GATE_IPV6] = "ipv6",
	[BG_GATE_NAMES] = "names",
};

/* The kernel's counts when the image was installed, and when the latest window began. */
static struct bg_gate_counts at_install[BG_GATES], at_window[BG_GATES];
static uint64_t counted_seed, reseeds;
/* Traffic that drifts every seed must not keep the daemon rebuilding. */
static int64_t pause_seconds, seconds_since_reseed;

static struct bg_gate_counts kernel_counts(const struct bg_daemon *daemon, enum bg_gate_id id)
{
	struct bg_name_stats names;

	if (id != BG_GATE_NAMES)
		return bg_links_gate_counts(daemon, id == BG_GATE_IPV4 ? BG_IPV4 : BG_IPV6);
	bg_datapath_sum(daemon->live.datapath, BG_NAME_STATS_MAP, 0, &names, sizeof(names));
	return names.gate;
}

static struct bg_gate_counts since(struct bg_gate_counts now, struct bg_gate_counts then)
{
	return (struct bg_gate_counts){now.negatives - then.negatives,
				       now.false_positives - then.false_positives,
				       now.hits - then.hits};
}

static void installed(struct bg_daemon *daemon)
{
	if (counted_seed == daemon->live.seed)
		return;
	counted_seed = daemon->live.seed;
	for (int id = 0; id < BG_GATES; id++)
		at_install[id] = at_window[id] = kernel_counts(daemon, id);
}

static int start(struct bg_daemon *daemon, bg_unused struct bg_error *err)
{
	installed(daemon);
	return 0;
}

static void reseed(struct bg_daemon *daemon, enum bg_gate_id id, double observed, double predicted)
{
	bool calm = seconds_since_reseed > 4 * pause_seconds;

	bg_log("the %s gate says maybe to %.1f%% of clean keys, not %.2g%%: rebuilding it with a new seed",
	       gate_names[id], 100 * observed, 100 * predicted);
	pause_seconds = calm || !pause_seconds ? FIRST_PAUSE_SECONDS
					       : MIN(2 * pause_seconds, LONGEST_PAUSE_SECONDS);
	seconds_since_reseed = 0;
	reseeds++;
	bg_changes_rebuild(daemon);
}

static void tick(struct bg_daemon *daemon)
{
	seconds_since_reseed++;
	for (int id = 0; id < BG_GATES; id++) {
		const struct bg_gate *gate = &bg_ruleset_image(&daemon->live)->gates[id];
		double predicted = bg_image_gate_health(gate).predicted_rate;
		struct bg_gate_counts now, window;

		if (!gate->words)
			continue;
		now = kernel_counts(daemon, id);
		window = since(now, at_window[id]);
		if (seconds_since_reseed > pause_seconds &&
		    bg_rate_has_drifted(window, MAX(predicted, daemon->live.target_rate)))
			reseed(daemon, id, bg_observed_rate(window), predicted);
		if (window.negatives + window.false_positives > WINDOW_LOOKUPS)
			at_window[id] = now;
	}
}

static void describe(struct bg_daemon *daemon, json_t *status)
{
	struct bg_stats stats;

	for (int id = 0; id < BG_GATES; id++) {
		const struct bg_gate *gate = &bg_ruleset_image(&daemon->live)->gates[id];
		struct bg_filter_report report = {
			gate_names[id], 64ULL * gate->words,      gate->keys,
			gate->hashes,   daemon->live.target_rate, bg_image_gate_health(gate)};

		if (!gate->words)
			continue;
		report.counts = since(kernel_counts(daemon, id), at_install[id]);
		bg_status_add_filter(status, &report);
		if (bg_rate_has_drifted(report.counts,
					MAX(report.health.predicted_rate, report.target_rate)))
			bg_status_attention(
				status,
				"the %s gate has drifted to a false-positive rate of %.1f%%; verdicts are still exact",
				report.name, 100 * bg_observed_rate(report.counts));
	}
	bg_datapath_sum(daemon->live.datapath, "bg_stats", 0, &stats, sizeof(stats));
	json_object_set_new(status, "unreadable_headers", json_integer(stats.unreadable_headers));
	json_object_set_new(status, "reseeds", json_integer(reseeds));
}

static void measure(bg_unused struct bg_daemon *daemon, const json_t *status,
		    struct bg_metrics *metrics)
{
	static const struct bg_metric_member members[] = {
		{"reseeds",
		 {"filter_reseeds_total", BG_COUNTER,
		  "Rebuilds because a gate's observed rate drifted."}},
		{"unreadable_headers",
		 {"unreadable_packets_total", BG_COUNTER,
		  "Packets that passed because their IP header could not be read."}},
		{0},
	};

	bg_measure_members(metrics, members, status);
}

const struct bg_module bg_gates_module = {.start = start,
					  .installed = installed,
					  .tick = tick,
					  .describe = describe,
					  .measure = measure};
