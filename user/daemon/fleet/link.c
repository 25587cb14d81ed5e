/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The lane that connects, looks at the head in case an announcement was lost, and reports. */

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
	NEWS_BURST = 10
};

struct link {
	struct bg_node *member;
	int64_t poll_at, connect_at, pause;
	int unanswered;
	bool has_buckets;
	struct bg_host_report reported;
	int64_t report_at;
	/* Each early report moves this on by a heartbeat. */
	int64_t news_paid_until;
};

/* From half of `most` to all of it, so that a fleet's hosts spread out. */
static int64_t jittered(int64_t most)
{
	uint32_t random;

	bg_random_bytes(&random, sizeof(random));
	return most - random % (most / 2 + 1);
}

struct resolved {
	struct bg_fleet *fleet;
	json_t *addresses;
};

static int protect(struct bg_loop_call *errand, bg_unused struct bg_error *err)
{
	const struct resolved *resolved = errand->context;

	bg_fleet_protect_servers(resolved->fleet, resolved->addresses);
	return 0;
}

static void protect_servers(const struct bg_node *member)
{
	bg_autojson json_t *addresses = bg_servers_resolve(&member->settings.server);
	struct bg_error ignored;

	if (addresses)
		bg_on_loop(bg_node_loop(member), protect,
			   &(struct resolved){member->owner, addresses}, &ignored);
}

static void note_contact(struct bg_node *member, bool is_connected)
{
	bg_node_locked(member);

	member->is_connected = is_connected;
	if (is_connected)
		member->contact_at = bg_boot_ms();
}

static int connect_again(struct link *link, struct bg_error *err)
{
	struct bg_node *member = link->member;
	int rc;

	note_contact(member, false);
	protect_servers(member);
	rc = bg_broker_connect(member->broker, err);
	link->pause = MIN(MAX(2 * link->pause, FIRST_PAUSE_MS), LAST_PAUSE_MS);
	link->connect_at = bg_boot_ms() + jittered(link->pause);
	link->unanswered = 0;
	link->has_buckets = false;
	return rc;
}

static void refresh_hosts(struct bg_node *member)
{
	struct bg_error ignored;
	json_t *hosts = NULL;

	bg_link_read_hosts(member, &hosts, &ignored);
	bg_node_locked(member);

	json_decref(member->hosts);
	member->hosts = hosts;
}

static int poll_head(struct link *link, struct bg_error *err)
{
	struct bg_node *member = link->member;
	struct bg_stored_manifest stored;
	int rc = link->has_buckets || !member->settings.signing_key
			 ? 0
			 : bg_broker_create_buckets(member->broker, err);
	struct bg_error later;
	int read_rc = bg_store_read(member, &stored, rc ? &later : err);

	link->has_buckets = !rc;
	link->poll_at =
		bg_boot_ms() + jittered(rc || read_rc == -EAGAIN ? TURN_MS : member->heartbeat_ms);
	link->unanswered = read_rc == -EAGAIN ? link->unanswered + 1 : 0;
	note_contact(member, !link->unanswered);
	/* This server may be the one that is cut off, unless pieces are filling a slow link. */
	if (link->unanswered >= UNANSWERED_MAX && !bg_broker_is_moving_pieces(member->broker))
		bg_broker_disconnect(member->broker);
	if (!link->unanswered)
		link->pause = 0;
	if (!read_rc && member->settings.host_metrics)
		refresh_hosts(member);
	if (!rc && !read_rc && stored.refused)
		return bg_fail(err, -EKEYREJECTED, "refused a revision: %s",
			       stored.refusal.message);
	return rc ?: read_rc;
}

/* News goes out early, but a steady stream of bans must not make every host report every turn. */
static bool is_report_due(struct link *link, const struct bg_host_report *own)
{
	int64_t now = bg_boot_ms(), heartbeat = link->member->heartbeat_ms;

	if (now >= link->report_at)
		return true;
	if ((own->revision == link->reported.revision && own->failing == link->reported.failing &&
	     !strcmp(own->error, link->reported.error)) ||
	    link->news_paid_until > now + NEWS_BURST * heartbeat)
		return false;
	link->news_paid_until = MAX(link->news_paid_until, now) + heartbeat;
	return true;
}

static void report(struct link *link)
{
	struct bg_node *member = link->member;
	struct bg_host_report now = bg_node_report(member);
	bg_autobuffer struct bg_buffer text = {0};
	struct bg_error err;
	int rc;

	if (!is_report_due(link, &now))
		return;
	bg_host_report_write(&text, &now);
	rc = bg_broker_put_report(member->broker, member->host, bg_buffer_span(&text), &err);
	if (rc && rc != -ENOENT) {
		bg_error_prefix(&err, "cannot report to the fleet");
		bg_node_note_error(member, &err);
	}
	link->reported = now;
	link->report_at = bg_boot_ms() +
			  (rc ? MAX(member->heartbeat_ms / 2, TURN_MS) : member->heartbeat_ms) -
			  TURN_MS / 2;
}

/* Returns when the next one is due. */
static int64_t take_turn(struct bg_worker *lane, struct link *link)
{
	struct bg_node *member = link->member;
	struct bg_error err;

	if (!bg_broker_is_connected(member->broker)) {
		if (bg_boot_ms() < link->connect_at)
			return link->connect_at;
		if (connect_again(link, &err)) {
			bg_worker_note(lane, -EAGAIN, &err);
			return link->connect_at;
		}
		link->poll_at = link->report_at = 0;
		bg_worker_wake(&member->lanes[BG_WORKER_ENTRIES]);
	}
	if (bg_boot_ms() >= link->poll_at)
		bg_worker_note(lane, poll_head(link, &err), &err);
	if (!link->unanswered)
		report(link);
	return MIN(link->poll_at, bg_boot_ms() + jittered(TURN_MS));
}

void bg_link_run(struct bg_worker *lane)
{
	struct link link = {lane->member};

	while (bg_worker_rest(lane, lane->member->is_stopping ? 0 : take_turn(lane, &link)))
		continue;
}

struct roll {
	struct bg_node *member;
	struct bg_manifest newest;
	json_t *hosts;
};

static void add_host(const char *host, struct bg_span text, void *context)
{
	struct roll *roll = context;
	struct bg_host_report report;

	if (bg_span_is_empty(text) || !strcmp(host, roll->member->host))
		return;
	bg_host_report_read(&report, text);
	json_array_append_new(roll->hosts,
			      bg_host_report_describe(&report, host, &roll->newest, bg_wall_ms()));
}

int bg_link_read_hosts(struct bg_node *member, json_t **hosts, struct bg_error *err)
{
	struct bg_host_report own = bg_node_report(member);
	struct roll roll = {member, .hosts = *hosts = json_array()};

	pthread_mutex_lock(&member->lock);
	roll.newest = member->newest;
	pthread_mutex_unlock(&member->lock);
	json_array_append_new(roll.hosts, bg_host_report_describe(&own, member->host, &roll.newest,
								  bg_wall_ms()));
	return bg_broker_each_report(member->broker, add_host, &roll, err);
}
