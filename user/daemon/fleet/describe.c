/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The node's part of `status` and of the metrics. */

#include "base/clock.h"
#include "daemon/core/metrics.h"
#include "daemon/core/status.h"
#include "daemon/fleet/node.h"

json_t *bg_node_describe(struct bg_node *node)
{
	struct bg_host_report own = bg_node_report(node);
	int64_t now = bg_boot_ms();
	bg_node_locked(node);

	return json_pack(
		"{sssssbsbsIsIsIsfsfso*sbso?sIso*so*}", "name", node->fleet, "host", node->host,
		"publishes", !!node->settings.signing_key, "connected", node->is_connected,
		"revision", (json_int_t)node->report.revision, "newest_revision",
		(json_int_t)node->newest.revision, "behind",
		(json_int_t)(node->newest.revision - node->report.revision), "lag_seconds",
		node->behind_since ? (now - node->behind_since) / 1e3 : 0.0, "delay_seconds",
		own.delay_ms / 1e3, "contact_age_seconds",
		node->contact_at ? json_real((now - node->contact_at) / 1e3) : NULL, "failing",
		own.failing, "last_error", own.error[0] ? bg_json_text(own.error) : NULL,
		"last_error_at", (json_int_t)(own.error_at / 1000), "hosts",
		json_deep_copy(node->hosts), "refused_lists",
		json_object_size(node->refused_lists) ? json_deep_copy(node->refused_lists) : NULL);
}

void bg_fleet_describe(void *part, json_t *status)
{
	struct bg_fleet *own = part;
	json_t *fleet = bg_fleet_node(own) ? bg_node_describe(own->current) : NULL;
	const char *last_error = bg_json_string(fleet, "last_error"), *name;
	json_t *reason;

	if (fleet)
		json_object_set_new(status, "fleet", fleet);
	if (bg_json_bool(fleet, "failing"))
		bg_status_attention(status, "fleet: %s", last_error);
	json_object_foreach(json_object_get(fleet, "refused_lists"), name, reason) {
		struct bg_error refusal = bg_describe_refusal(name, reason);

		if (strcmp(refusal.message, last_error) != 0)
			bg_status_attention(status, "fleet: %s", refusal.message);
	}
	if (bg_fleet_is_unconfigured(own) && bg_fleet_has_leftovers(&own->core->records))
		bg_status_attention(
			status,
			"there is no [fleet] section, and the fleet's last lists and bans stay in force until you run 'bloomgate fleet leave'");
}

void bg_fleet_measure(bg_unused void *part, const json_t *status, struct bg_metrics *metrics)
{
	static const struct bg_metric_member own[] = {
		{"connected", {"fleet_connected", BG_GAUGE, "1 while the fleet's store answers."}},
		{"revision", {"fleet_revision", BG_GAUGE, "The fleet's revision in force here."}},
		{"behind",
		 {"fleet_revisions_behind", BG_GAUGE, "Revisions seen and not yet in force."}},
		{"lag_seconds",
		 {"fleet_lag_seconds", BG_GAUGE, "How long this host has been behind."}},
		{"delay_seconds",
		 {"fleet_delay_seconds", BG_GAUGE,
		  "From publishing the revision to enforcing it here."}},
		{"contact_age_seconds",
		 {"fleet_contact_age_seconds", BG_GAUGE,
		  "Time since the fleet's store last answered."}},
		{"failing", {"fleet_failing", BG_GAUGE, "1 while the last error stands."}},
		{"last_error_at",
		 {"fleet_last_error_timestamp_seconds", BG_GAUGE,
		  "When the last error was seen, or 0."}},
		{0},
	};
	static const struct bg_metric_member per_host[] = {
		{"revision",
		 {"fleet_host_revision", BG_GAUGE, "The revision that a host reports."}},
		{"behind",
		 {"fleet_host_revisions_behind", BG_GAUGE, "Revisions that a host lacks."}},
		{"lag_seconds",
		 {"fleet_host_lag_seconds", BG_GAUGE,
		  "A host's delay or, while it is behind, the newest revision's age."}},
		{"failing",
		 {"fleet_host_failing", BG_GAUGE, "1 while a host's last error stands."}},
		{"last_error_at",
		 {"fleet_host_last_error_timestamp_seconds", BG_GAUGE,
		  "When a host last saw an error, or 0."}},
		{"reported_at",
		 {"fleet_host_report_timestamp_seconds", BG_GAUGE, "When a host last reported."}},
		{0},
	};
	const json_t *fleet = json_object_get(status, "fleet");
	json_t *host;
	size_t i;

	bg_measure_members(metrics, own, fleet);
	json_array_foreach(json_object_get(fleet, "hosts"), i, host)
		bg_measure_members(metrics, per_host, host, "host", bg_json_string(host, "host"));
}
