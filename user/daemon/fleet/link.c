/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The worker that connects, looks at the manifest in case an announcement was lost, and reports. */

#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "daemon/fleet/store.h"
#include "fleet/servers.h"

enum {
	TURN_MS = 1000,
	FIRST_PAUSE_MS = 100,
	LAST_PAUSE_MS = 3000,
	UNANSWERED_MAX = 3,
	EARLY_REPORTS_MAX = 10,
	MINUTE_MS = 60000,
};

struct link {
	struct bg_node *node;
	int64_t poll_at, connect_at, pause;
	int unanswered;
	bool has_buckets;
	struct bg_host_report reported;
	int64_t report_at;
	/* Each early report moves this on by a heartbeat. */
	int64_t early_paid_until;
	/* How far the date was ahead of the boot clock when the server last agreed with it. */
	int64_t good_date;
};

/* From half of `most` to all of it, so that a fleet's hosts spread out. */
static int64_t jittered(int64_t most)
{
	uint32_t random;

	bg_random_bytes(&random, sizeof(random));
	return most - random % (most / 2 + 1);
}

/* The addresses are stored, because a list may be in force at start before any name resolves. */
void bg_fleet_protect_servers(struct bg_fleet *fleet, json_t *addresses)
{
	json_t *copy = json_deep_copy(addresses);

	bg_exemptions_set(fleet->active->exemptions, BG_OWNER_FLEET_ADDRESSES, copy,
			  "a server of the fleet");
	bg_record_set(&fleet->core->records, BG_FLEET_RECORDS, BG_SERVERS_RECORD,
		      addresses ? copy : json_null());
}

struct resolved {
	struct bg_fleet *fleet;
	json_t *addresses;
};

static int protect(struct bg_loop_call *call, bg_unused struct bg_error *err)
{
	const struct resolved *resolved = call->context;

	bg_fleet_protect_servers(resolved->fleet, resolved->addresses);
	return 0;
}

static void protect_servers(const struct bg_node *node)
{
	bg_autojson json_t *addresses = bg_servers_resolve(&node->settings.server);
	struct bg_error ignored;

	if (addresses)
		bg_on_loop(bg_node_loop(node), protect, &(struct resolved){node->owner, addresses},
			   &ignored);
}

static void note_contact(struct bg_node *node, bool is_connected)
{
	bg_node_locked(node);

	node->is_connected = is_connected;
	if (is_connected)
		node->contact_at = bg_boot_ms();
}

static int connect_again(struct link *link, struct bg_error *err)
{
	struct bg_node *node = link->node;
	int rc;

	note_contact(node, false);
	protect_servers(node);
	rc = bg_broker_connect(node->broker, err);
	link->pause = MIN(MAX(2 * link->pause, FIRST_PAUSE_MS), LAST_PAUSE_MS);
	link->connect_at = bg_boot_ms() + jittered(link->pause);
	link->unanswered = 0;
	link->has_buckets = false;
	return rc;
}

static void refresh_hosts(struct bg_node *node)
{
	struct bg_error ignored;
	json_t *hosts = NULL;

	bg_link_read_hosts(node, &hosts, &ignored);
	bg_node_locked(node);

	json_decref(node->hosts);
	node->hosts = hosts;
}

static int poll_manifest(struct link *link, struct bg_error *err)
{
	struct bg_node *node = link->node;
	struct bg_stored_manifest stored;
	int rc = link->has_buckets || !node->settings.signing_key
			 ? 0
			 : bg_broker_create_buckets(node->broker, err);
	struct bg_error later;
	int read_rc = bg_store_read(node, &stored, rc ? &later : err);

	link->has_buckets = !rc;
	link->poll_at =
		bg_boot_ms() + jittered(rc || read_rc == -EAGAIN ? TURN_MS : node->heartbeat_ms);
	link->unanswered = read_rc == -EAGAIN ? link->unanswered + 1 : 0;
	note_contact(node, !link->unanswered);
	/* This server may be the one that is cut off, unless chunks are filling a slow link. */
	if (link->unanswered >= UNANSWERED_MAX && !bg_broker_is_moving_chunks(node->broker))
		bg_broker_disconnect(node->broker);
	if (!link->unanswered)
		link->pause = 0;
	if (!read_rc && node->settings.host_metrics)
		refresh_hosts(node);
	if (rc || (read_rc == -ESTALE && stored.is_being_repaired))
		return rc;
	if (read_rc || !stored.refused)
		return read_rc;
	return bg_fail(err, -EKEYREJECTED, "refused a revision: %s", stored.refusal.message);
}

/* A change is reported early, but a steady stream of bans must not make every host report every
 * turn. */
static bool is_report_due(struct link *link, const struct bg_host_report *own)
{
	int64_t now = bg_boot_ms(), heartbeat = link->node->heartbeat_ms;

	if (now >= link->report_at)
		return true;
	if ((own->revision == link->reported.revision && own->failing == link->reported.failing &&
	     !strcmp(own->error, link->reported.error)) ||
	    link->early_paid_until > now + EARLY_REPORTS_MAX * heartbeat)
		return false;
	link->early_paid_until = MAX(link->early_paid_until, now) + heartbeat;
	return true;
}

static int send_report(struct bg_node *node, const struct bg_host_report *own, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer text = {0};

	bg_host_report_write(&text, own);
	return bg_broker_put_report(node->broker, node->host, bg_buffer_span(&text), err);
}

/* The server stamps each report with its own date. */
int bg_link_check_date(struct bg_node *node, int64_t *ahead, struct bg_error *err)
{
	struct bg_host_report own = bg_node_report(node);
	int64_t stamp;
	int rc = send_report(node, &own, err)
			 ?: bg_broker_get_report_time(node->broker, node->host, &stamp, err);

	if (rc)
		return rc;
	*ahead = bg_wall_ms() - stamp;
	if (llabs(*ahead) < MINUTE_MS)
		return 0;
	return bg_fail(
		err, -ETIME,
		"this host's date is %s %s the NATS server's, so bans with a --ttl can end at the wrong time: correct the clock that is wrong",
		bg_format_duration((llabs(*ahead) + MINUTE_MS / 2) / MINUTE_MS * MINUTE_MS).text,
		*ahead > 0 ? "ahead of" : "behind");
}

/* A date that was right is checked again only when it has been set. */
static void watch_date(struct link *link)
{
	struct bg_node *node = link->node;
	int64_t date = bg_wall_ms() - bg_boot_ms(), ahead;
	struct bg_error err;
	int rc;

	if (llabs(date - link->good_date) < MINUTE_MS / 2)
		return;
	rc = bg_link_check_date(node, &ahead, &err);
	if (rc && rc != -ETIME)
		return;
	link->good_date = rc ? 0 : date;
	if (rc)
		bg_node_note_error(node, &err);
	bg_node_locked(node);

	node->wrong_date = rc ? err : (struct bg_error){0};
}

static void report(struct link *link)
{
	struct bg_node *node = link->node;
	struct bg_host_report now = bg_node_report(node);
	struct bg_error err;
	int rc;

	if (!is_report_due(link, &now))
		return;
	rc = send_report(node, &now, &err);
	if (rc && rc != -ENOENT) {
		bg_error_prefix(&err, "cannot report to the fleet");
		bg_node_note_error(node, &err);
	}
	if (!rc)
		watch_date(link);
	link->reported = now;
	link->report_at = bg_boot_ms() +
			  (rc ? MAX(node->heartbeat_ms / 2, TURN_MS) : node->heartbeat_ms) -
			  TURN_MS / 2;
}

/* Returns when the next one is due. */
static int64_t take_turn(struct bg_worker *worker, struct link *link)
{
	struct bg_node *node = link->node;
	struct bg_error err;

	if (!bg_broker_is_connected(node->broker)) {
		if (bg_boot_ms() < link->connect_at)
			return link->connect_at;
		if (connect_again(link, &err)) {
			bg_worker_note(worker, -EAGAIN, &err);
			return link->connect_at;
		}
		link->poll_at = link->report_at = 0;
		bg_worker_wake(&node->workers[BG_WORKER_ENTRIES]);
		bg_worker_wake(&node->workers[BG_WORKER_REPAIR]);
	}
	if (bg_boot_ms() >= link->poll_at)
		bg_worker_note(worker, poll_manifest(link, &err), &err);
	if (!link->unanswered)
		report(link);
	return MIN(link->poll_at, bg_boot_ms() + jittered(TURN_MS));
}

static void run(struct bg_worker *worker)
{
	struct link link = {.node = worker->node};

	while (bg_worker_rest(worker, worker->node->is_stopping ? 0 : take_turn(worker, &link)))
		continue;
}

const struct bg_worker_kind bg_link_worker = {.name = "link", .run = run};

struct host_table {
	struct bg_node *node;
	struct bg_manifest newest;
	json_t *hosts;
};

static void add_host(const char *host, struct bg_span text, void *context)
{
	struct host_table *table = context;
	struct bg_host_report report;

	if (bg_span_is_empty(text) || !strcmp(host, table->node->host))
		return;
	bg_host_report_read(&report, text);
	json_array_append_new(table->hosts,
			      bg_host_report_describe(&report, host, &table->newest, bg_wall_ms()));
}

int bg_link_read_hosts(struct bg_node *node, json_t **hosts, struct bg_error *err)
{
	struct bg_host_report own = bg_node_report(node);
	struct host_table table = {node, bg_node_newest(node), *hosts = json_array()};

	json_array_append_new(table.hosts, bg_host_report_describe(&own, node->host, &table.newest,
								   bg_wall_ms()));
	return bg_broker_each_report(node->broker, add_host, &table, err);
}
