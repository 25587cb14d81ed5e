/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Starts and stops this host's membership, and describes it. */

#include "base/clock.h"
#include "base/log.h"
#include "config/config.h"
#include "daemon/core/metrics.h"
#include "daemon/core/status.h"
#include "daemon/core/troubles.h"
#include "daemon/fleet/api.h"
#include "daemon/fleet/lists.h"
#include "fleet/servers.h"

#define SERVERS "servers"

/* It may be stopping, in which case the next one starts once its threads have ended. */
static struct bg_node *current;
static json_t *server_addresses;

static const json_t *settings_of(const struct bg_daemon *daemon)
{
	return bg_config_section(daemon->config, "fleet");
}

/* A partial configuration lacks [fleet] whatever the file says. */
static bool is_in_no_fleet(const struct bg_daemon *daemon)
{
	return !settings_of(daemon) && !daemon->config_is_partial;
}

struct bg_node *bg_fleet_node(void)
{
	return current && !current->is_stopping && current->settings ? current : NULL;
}

int bg_fleet_find(struct bg_node **member, struct bg_error *err)
{
	*member = bg_fleet_node();
	if (*member)
		return 0;
	return current ? bg_fail(err, -EAGAIN, "the fleet's configuration changed: try again")
		       : bg_fail(err, -ENOENT,
				 "this host is in no fleet: its configuration has no [fleet] section");
}

int bg_fleet_find_publisher(struct bg_node **member, struct bg_error *err)
{
	int rc = bg_fleet_find(member, err);

	if (!rc && !json_object_get((*member)->settings, "signing_key"))
		return bg_fail(
			err, -EPERM,
			"this host only follows its fleet: publishing needs a 'signing_key' in [fleet]");
	return rc;
}

int bg_fleet_start_leaving(struct bg_daemon *daemon, struct bg_node **member, struct bg_error *err)
{
	int rc;

	if (!is_in_no_fleet(daemon))
		return bg_fail(
			err, -EPERM,
			"remove the [fleet] section from the configuration, and reload, first");
	if (current && !(current->is_stopping && bg_node_reap(current)))
		return bg_fail(err, -EAGAIN, "the fleet's configuration changed: try again");
	rc = bg_node_start(&current, daemon, NULL, err);
	*member = current;
	return rc;
}

const json_t *bg_fleet_server_addresses(void)
{
	return server_addresses;
}

/* They are kept, because a list may be in force at start before any name resolves. */
void bg_fleet_protect_servers(struct bg_daemon *daemon, json_t *addresses)
{
	struct bg_error err;

	if (addresses == server_addresses || json_equal(addresses, server_addresses))
		return;
	json_decref(server_addresses);
	server_addresses = json_deep_copy(addresses);
	bg_exemptions_update(daemon, 0);
	if (bg_catalog_put(daemon->catalog, BG_FLEET_RECORDS, SERVERS, addresses, &err))
		bg_log("%s", err.message);
}

/* A rule that stopped a server's name from resolving could never be taken back. */
static int protect_names(struct bg_daemon *daemon, const json_t *settings, bool protect,
			 struct bg_error *err)
{
	struct bg_overlay *overlay = daemon->overlays[BG_OVERLAY_EXEMPTIONS];
	const json_t *servers = json_object_get(settings, "server");
	int rc = 0;

	for (size_t i = 0; !rc && i < json_array_size(servers); i++) {
		struct bg_overlay_key key;
		char host[NI_MAXHOST];
		struct bg_rule rule;

		if (!bg_server_host(host, json_string_value(json_array_get(servers, i))) ||
		    bg_rule_parse(&rule, host, strlen(host), err) || bg_rule_is_address(&rule))
			continue;
		key = bg_rule_overlay_key(daemon, &rule);
		if (protect)
			rc = bg_overlay_set(overlay, &key, BG_IS_PROTECTED, BG_FOREVER, err);
		else
			bg_overlay_unset(overlay, &key, BG_IS_PROTECTED);
	}
	return rc;
}

static int converge(struct bg_daemon *daemon, struct bg_error *err)
{
	const json_t *settings = settings_of(daemon);

	if (bg_fleet_node() && !json_equal(current->settings, settings)) {
		protect_names(daemon, current->settings, false, err);
		bg_node_stop(current);
	}
	if (current && current->is_stopping && bg_node_reap(current))
		current = NULL;
	if (!current && is_in_no_fleet(daemon))
		bg_fleet_protect_servers(daemon, NULL);
	if (current || !settings)
		return 0;
	return protect_names(daemon, settings, true, err)
		       ?: bg_node_start(&current, daemon, settings, err);
}

/* What the fleet last sent is in the catalog, and stays in force without a membership. */
static void try_converging(struct bg_daemon *daemon)
{
	struct bg_error err;

	if (converge(daemon, &err))
		bg_trouble_set(BG_TROUBLE_FLEET, "fleet: %s", err.message);
	else if (bg_fleet_node() || !settings_of(daemon))
		bg_trouble_clear(BG_TROUBLE_FLEET);
}

static int start(struct bg_daemon *daemon, struct bg_error *err)
{
	if (bg_catalog_get(daemon->catalog, BG_FLEET_RECORDS, SERVERS, &server_addresses, err))
		bg_log("%s", err->message);
	if (server_addresses)
		bg_exemptions_update(daemon, 0);
	try_converging(daemon);
	return 0;
}

static void tick(struct bg_daemon *daemon)
{
	struct bg_worker *lane;

	try_converging(daemon);
	if (!bg_fleet_node())
		return;
	/* A list that is damaged here is downloaded again. */
	lane = &current->lanes[BG_WORKER_LISTS];
	bg_array_each(list, &daemon->live.version.lists)
		if (list->origin == BG_ORIGIN_FLEET && !bg_list_is_whole(list) &&
		    !lane->is_in_doubt) {
			lane->is_in_doubt = true;
			bg_worker_wake(lane);
		}
}

json_t *bg_node_describe(struct bg_node *member)
{
	struct bg_host_report own = bg_node_report(member);
	int64_t now = bg_boot_ms();
	bg_node_locked(member);

	return json_pack(
		"{sssssbsbsIsIsIsfsfso*sbso?sIso*}", "name", member->fleet, "host", member->host,
		"publishes", !!json_object_get(member->settings, "signing_key"), "connected",
		member->is_connected, "revision", (json_int_t)member->report.revision,
		"newest_revision", (json_int_t)member->newest.revision, "behind",
		(json_int_t)(member->newest.revision - member->report.revision), "lag_seconds",
		member->behind_since ? (now - member->behind_since) / 1e3 : 0.0, "delay_seconds",
		own.delay_ms / 1e3, "contact_age_seconds",
		member->contact_at ? json_real((now - member->contact_at) / 1e3) : NULL, "failing",
		own.failing, "last_error", own.error[0] ? bg_json_text(own.error) : NULL,
		"last_error_at", (json_int_t)(own.error_at / 1000), "hosts",
		json_deep_copy(member->hosts));
}

static void describe(struct bg_daemon *daemon, json_t *status)
{
	json_t *fleet = bg_fleet_node() ? bg_node_describe(current) : NULL;

	if (fleet)
		json_object_set_new(status, "fleet", fleet);
	if (bg_json_bool(fleet, "failing"))
		bg_status_attention(status, "fleet: %s", bg_json_string(fleet, "last_error"));
	if (is_in_no_fleet(daemon) && bg_fleet_has_leftovers(daemon))
		bg_status_attention(
			status,
			"there is no [fleet] section, and the fleet's last lists and bans stay in force until you run 'bloomgate fleet leave'");
}

static void measure(bg_unused struct bg_daemon *daemon, const json_t *status,
		    struct bg_metrics *metrics)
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

const struct bg_module bg_fleet_module = {bg_fleet_routes,      .start = start,
					  .reload = tick,       .tick = tick,
					  .describe = describe, .measure = measure};
