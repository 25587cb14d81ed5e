/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Starts and stops this host's membership, and describes it. */

#include "base/clock.h"
#include "base/log.h"
#include "daemon/core/metrics.h"
#include "daemon/core/status.h"
#include "daemon/fleet/lists.h"
#include "daemon/fleet/node.h"
#include "fleet/servers.h"

#define SERVERS "servers"

static const struct bg_fleet_settings *settings_of(const struct bg_fleet *fleet)
{
	return fleet->core->config.fleet.name ? &fleet->core->config.fleet : NULL;
}

/* A partial configuration lacks [fleet] whatever the file says. */
static bool is_in_no_fleet(const struct bg_fleet *fleet)
{
	return !settings_of(fleet) && !fleet->core->config.is_partial;
}

struct bg_node *bg_fleet_node(const struct bg_fleet *fleet)
{
	struct bg_node *current = fleet->current;

	return current && !current->is_stopping && current->settings.name ? current : NULL;
}

int bg_fleet_find(const struct bg_fleet *fleet, struct bg_node **node, struct bg_error *err)
{
	*node = bg_fleet_node(fleet);
	if (*node)
		return 0;
	return fleet->current
		       ? bg_fail(err, -EAGAIN, "the fleet's configuration changed: try again")
		       : bg_fail(err, -ENOENT,
				 "this host is in no fleet: its configuration has no [fleet] section");
}

int bg_fleet_find_publisher(const struct bg_fleet *fleet, struct bg_node **node,
			    struct bg_error *err)
{
	int rc = bg_fleet_find(fleet, node, err);

	if (!rc && !(*node)->settings.signing_key)
		return bg_fail(
			err, -EPERM,
			"this host only follows its fleet: publishing needs a 'signing_key' in [fleet]");
	return rc;
}

int bg_fleet_start_leaving(struct bg_fleet *fleet, struct bg_node **node, struct bg_error *err)
{
	int rc;

	if (!is_in_no_fleet(fleet))
		return bg_fail(
			err, -EPERM,
			"remove the [fleet] section from the configuration, and reload, first");
	if (fleet->current && !(fleet->current->is_stopping && bg_node_reap(fleet->current)))
		return bg_fail(err, -EAGAIN, "the fleet's configuration changed: try again");
	rc = bg_node_start(&fleet->current, fleet, NULL, err);
	*node = fleet->current;
	return rc;
}

/* They are kept, because a list may be in force at start before any name resolves. */
void bg_fleet_protect_servers(struct bg_fleet *fleet, json_t *addresses)
{
	json_t *copy = json_deep_copy(addresses);

	bg_exemptions_set(fleet->active->exemptions, BG_OWNER_FLEET_ADDRESSES, copy,
			  "a server of the fleet");
	bg_record_set(&fleet->core->records, BG_FLEET_RECORDS, SERVERS,
		      addresses ? copy : json_null());
}

/* A rule that stopped a server's name from resolving could never be taken back. */
static void protect_names(struct bg_fleet *fleet)
{
	bg_autojson json_t *names = json_array();
	char host[NI_MAXHOST];

	bg_array_each(server, &fleet->core->config.fleet.server)
		if (bg_server_host(host, *server))
			json_array_append_new(names, json_string(host));
	bg_exemptions_set(fleet->active->exemptions, BG_OWNER_FLEET_NAMES, names,
			  "a server of the fleet");
}

static int converge(struct bg_fleet *fleet, struct bg_error *err)
{
	const struct bg_fleet_settings *settings = settings_of(fleet);

	protect_names(fleet);
	if (bg_fleet_node(fleet) &&
	    !bg_options_equal(bg_fleet_option_table, &fleet->current->settings,
			      &fleet->core->config.fleet))
		bg_node_stop(fleet->current);
	if (fleet->current && fleet->current->is_stopping && bg_node_reap(fleet->current))
		fleet->current = NULL;
	if (!fleet->current && is_in_no_fleet(fleet))
		bg_fleet_protect_servers(fleet, NULL);
	return fleet->current || !settings ? 0
					   : bg_node_start(&fleet->current, fleet, settings, err);
}

/* What the fleet last sent is in the catalog, and stays in force without a membership. */
static void try_converging(struct bg_fleet *fleet)
{
	struct bg_error err;

	if (converge(fleet, &err))
		bg_trouble_set(&fleet->core->troubles, BG_TROUBLE_FLEET, "fleet: %s", err.message);
	else if (bg_fleet_node(fleet) || !settings_of(fleet))
		bg_trouble_clear(&fleet->core->troubles, BG_TROUBLE_FLEET);
}

static void tick(void *part)
{
	struct bg_fleet *fleet = part;
	struct bg_worker *worker;

	try_converging(fleet);
	if (!bg_fleet_node(fleet))
		return;
	/* A list that is damaged here is downloaded again. */
	worker = &fleet->current->workers[BG_WORKER_LISTS];
	bg_array_each(list, &bg_changes_version(fleet->changes)->lists)
		if (list->origin == BG_ORIGIN_FLEET && !bg_list_is_whole(list) &&
		    !worker->is_in_doubt) {
			worker->is_in_doubt = true;
			bg_worker_wake(worker);
		}
}

json_t *bg_node_describe(struct bg_node *node)
{
	struct bg_host_report own = bg_node_report(node);
	int64_t now = bg_boot_ms();
	bg_node_locked(node);

	return json_pack("{sssssbsbsIsIsIsfsfso*sbso?sIso*}", "name", node->fleet, "host",
			 node->host, "publishes", !!node->settings.signing_key, "connected",
			 node->is_connected, "revision", (json_int_t)node->report.revision,
			 "newest_revision", (json_int_t)node->newest.revision, "behind",
			 (json_int_t)(node->newest.revision - node->report.revision), "lag_seconds",
			 node->behind_since ? (now - node->behind_since) / 1e3 : 0.0,
			 "delay_seconds", own.delay_ms / 1e3, "contact_age_seconds",
			 node->contact_at ? json_real((now - node->contact_at) / 1e3) : NULL,
			 "failing", own.failing, "last_error",
			 own.error[0] ? bg_json_text(own.error) : NULL, "last_error_at",
			 (json_int_t)(own.error_at / 1000), "hosts", json_deep_copy(node->hosts));
}

static void describe(void *part, json_t *status)
{
	struct bg_fleet *own = part;
	json_t *fleet = bg_fleet_node(own) ? bg_node_describe(own->current) : NULL;

	if (fleet)
		json_object_set_new(status, "fleet", fleet);
	if (bg_json_bool(fleet, "failing"))
		bg_status_attention(status, "fleet: %s", bg_json_string(fleet, "last_error"));
	if (is_in_no_fleet(own) && bg_fleet_has_leftovers(&own->core->records))
		bg_status_attention(
			status,
			"there is no [fleet] section, and the fleet's last lists and bans stay in force until you run 'bloomgate fleet leave'");
}

static void measure(bg_unused void *part, const json_t *status, struct bg_metrics *metrics)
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

static int check_publisher(const struct bg_publisher *publisher, struct bg_error *err)
{
	struct bg_node *node;

	return bg_fleet_find_publisher(publisher->part, &node, err);
}

struct bg_publisher bg_fleet_publisher(struct bg_fleet *fleet)
{
	return (struct bg_publisher){.origin = BG_ORIGIN_FLEET,
				     .check = check_publisher,
				     .submit_change = bg_fleet_publish_change,
				     .submit_entries = bg_fleet_publish_entries,
				     .part = fleet};
}

int bg_fleet_new(struct bg_fleet **made, struct bg_core *core, struct bg_active *active,
		 struct bg_changes *changes, struct bg_bans *bans, struct bg_error *err)
{
	static const struct bg_module module = {
		.reload = tick, .tick = tick, .describe = describe, .measure = measure};
	struct bg_fleet *fleet = *made = bg_part_new(core, &module, sizeof(*fleet));

	if (!fleet)
		return bg_fail_memory(err);
	*fleet =
		(struct bg_fleet){.core = core, .active = active, .changes = changes, .bans = bans};
	bg_fleet_protect_servers(fleet, bg_record(&core->records, BG_FLEET_RECORDS, SERVERS));
	try_converging(fleet);
	return 0;
}
