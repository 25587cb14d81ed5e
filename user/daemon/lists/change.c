/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/lists/change.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/log.h"
#include "config/config.h"
#include "daemon/core/work.h"
#include "daemon/enforce/links.h"
#include "daemon/fleet/fleet.h"
#include "daemon/lists/change_build.h"
#include "daemon/lists/confirm.h"
#include "daemon/sources/subscriptions.h"
#include "http/http.h"

enum { SWEEP_SECONDS = 30 };

static TAILQ_HEAD(, bg_change) waiting = TAILQ_HEAD_INITIALIZER(waiting);
static struct bg_change *running;
static struct event *next_turn;
static bool rebuild_is_waiting;

struct bg_change *bg_change_new(struct bg_daemon *daemon, const char *summary, ...)
{
	struct bg_change *change = calloc(1, sizeof(*change));
	va_list args;

	if (!change)
		return NULL;
	change->daemon = daemon;
	va_start(args, summary);
	vsnprintf(change->summary, sizeof(change->summary), summary, args);
	va_end(args);
	return change;
}

struct bg_update *bg_change_add(struct bg_change *change, const char *name)
{
	struct bg_update update = {.options = {BG_KEEP, BG_KEEP, BG_KEEP, BG_KEEP}};

	bg_copy_string(update.name, name);
	if (!bg_array_push(&change->updates, update))
		return NULL;
	return &change->updates.items[change->updates.count - 1];
}

void bg_change_free(struct bg_change *change)
{
	if (!change)
		return;
	bg_array_each(update, &change->updates) {
		bg_staged_discard(&update->incoming);
		json_decref(update->source);
		json_decref(update->report);
	}
	free(change->updates.items);
	json_decref(change->fleet);
	bg_ruleset_free(&change->next);
	free(change);
}

void bg_change_submit(struct bg_change *change)
{
	if (change->for_fleet) {
		bg_fleet_publish_change(change);
		return;
	}
	TAILQ_INSERT_TAIL(&waiting, change, link);
	event_active(next_turn, 0, 0);
}

bool bg_changes_may_drop_names(void)
{
	return running && !running->needs_names && !running->is_over;
}

/* A version that an unconfirmed push would go back to stays, however old. */
static int prune_history(struct bg_daemon *daemon, struct bg_error *err)
{
	size_t kept = bg_json_number(bg_config_section(daemon->config, "daemon"), "history");
	bg_autoarray bg_version_numbers numbers = {0};
	int rc = bg_catalog_version_numbers(daemon->catalog, &numbers, err);

	for (size_t i = kept; !rc && i < numbers.count; i++)
		if (!bg_confirm_needs_version(daemon, numbers.items[i]))
			rc = bg_catalog_forget_version(daemon->catalog, numbers.items[i], err);
	return rc;
}

/* A rollback that could not be stored has left the version in force ahead of the catalog. */
static int store_version_in_force(struct bg_daemon *daemon, struct bg_error *err)
{
	bg_autoarray bg_version_numbers numbers = {0};
	int rc = bg_catalog_version_numbers(daemon->catalog, &numbers, err);

	if (rc || !numbers.count || numbers.items[0] >= daemon->live.version.number)
		return rc;
	return bg_catalog_add_version(daemon->catalog, &daemon->live.version, err);
}

static int write_catalog(struct bg_change *change, struct bg_error *err)
{
	struct bg_daemon *daemon = change->daemon;
	int rc = store_version_in_force(daemon, err);

	if (!rc && change->changed)
		rc = bg_catalog_add_version(daemon->catalog, &change->next.version, err);
	bg_array_each(update, &change->updates)
		if (!rc && !update->rc)
			rc = bg_confirm_record(change, update, err)
				     ?: bg_subscriptions_record(daemon, update, err);
	if (!rc && change->record)
		rc = change->record(change, err);
	return rc ?: change->changed ? prune_history(daemon, err) : 0;
}

/* A list that takes over a free number starts counting from zero. */
static void clear_new_counters(const struct bg_daemon *daemon, const struct bg_version *next)
{
	bg_array_each(list, &next->lists)
		if (!bg_version_find(&daemon->live.version, list->name))
			bg_datapath_clear(daemon->live.datapath, "bg_list_counts", list->id,
					  sizeof(struct bg_list_counters));
}

static int commit(struct bg_change *change, struct bg_error *err)
{
	struct bg_daemon *daemon = change->daemon;
	int rc = 0;

	if (change->updates.count || change->record)
		rc = bg_catalog_end(
			daemon->catalog,
			bg_catalog_begin(daemon->catalog, err) ?: write_catalog(change, err), err);
	if (rc || !change->next.image.data)
		return rc;
	clear_new_counters(daemon, &change->next.version);
	rc = bg_ruleset_install(daemon, &change->next, err);
	if (change->changed)
		bg_log("version %" PRIu64 ": %s", daemon->live.version.number, change->summary);
	return rc ?: bg_links_check_current(err);
}

static void sweep_shelf(struct bg_daemon *daemon)
{
	bg_autojson json_t *digests = NULL;
	struct bg_error err;

	if (bg_catalog_digests(daemon->catalog, &digests, &err))
		bg_log("%s", err.message);
	else
		bg_segment_store_sweep(digests);
}

static void build(void *context)
{
	struct bg_change *change = context;

	change->rc = bg_change_build(change, &change->err);
}

/* Runs a turn of the loop after the reply, because freeing a large image takes a while. */
static void tidy_up(bg_unused int fd, bg_unused short events, void *context)
{
	struct bg_change *change = context;
	struct bg_daemon *daemon = change->daemon;
	/* One that failed is tried again by the tick, not in a loop. */
	bool is_failed_rebuild = change->rc && change->rebuild, changed = change->changed;

	bg_change_free(change);
	running = NULL;
	if (changed)
		sweep_shelf(daemon);
	if (!is_failed_rebuild)
		bg_changes_rebuild_if_outdated(daemon);
	event_active(next_turn, 0, 0);
}

static void finish(void *context)
{
	struct bg_change *change = context;
	struct bg_daemon *daemon = change->daemon;

	if (!change->rc && !change->dry_run)
		change->rc = commit(change, &change->err);
	change->is_over = true;
	change->version = daemon->live.version.number;
	if (change->done)
		change->done(change);
	else if (change->rc)
		bg_log("%s: %s", change->summary, change->err.message);
	if (event_base_once(daemon->loop, -1, EV_TIMEOUT, tidy_up, change,
			    &(struct timeval){.tv_usec = 1}))
		tidy_up(-1, 0, change);
}

static void take_turn(bg_unused int fd, bg_unused short events, void *context)
{
	struct bg_change *change = TAILQ_FIRST(&waiting);
	struct bg_daemon *daemon = context;
	int rc;

	if (running || !change)
		return;
	TAILQ_REMOVE(&waiting, change, link);
	running = change;
	change->needs_names |= bg_daemon_control(daemon)->hints[BG_OVERLAY_BANS].names > 0;
	bg_lockout_prepare(&change->lockout, daemon);
	rc = (change->plan ? change->plan(change, &change->err) : 0)
			     ?: bg_ruleset_plan(&change->next, daemon, &daemon->live.version, &change->err)
			     ?: bg_work_start(daemon->loop, build, finish, change, &change->err);
	if (!rc)
		return;
	change->rc = rc;
	finish(change);
}

void bg_change_reply(struct bg_change *change)
{
	struct bg_request *request = change->context;
	json_t *result, *lists = json_array();

	bg_array_each(update, &change->updates)
		if (update->changed)
			json_array_append_new(lists, json_string(update->name));
	result = json_pack("{sIsbso}", "version", (json_int_t)change->version, "changed",
			   change->changed && !change->rc, "lists", lists);
	if (change->updates.count == 1)
		json_object_update_missing(result, change->updates.items[0].report);
	if (change->fleet)
		json_object_set(result, "fleet", change->fleet);
	if (change->dry_run)
		json_object_set_new(result, "dry_run", json_true());
	if (change->rc)
		bg_reply_error(request, change->rc, &change->err, result);
	else
		bg_reply_json(request, result);
}

static int begin_rebuild(bg_unused struct bg_change *change, bg_unused struct bg_error *err)
{
	rebuild_is_waiting = false;
	return 0;
}

void bg_changes_rebuild(struct bg_daemon *daemon)
{
	struct bg_change *change = rebuild_is_waiting || !next_turn
					   ? NULL
					   : bg_change_new(daemon, "rebuilding the image");

	if (!change)
		return;
	change->rebuild = rebuild_is_waiting = true;
	change->plan = begin_rebuild;
	bg_change_submit(change);
}

void bg_changes_rebuild_if_outdated(struct bg_daemon *daemon)
{
	if (!running && bg_ruleset_is_outdated(daemon))
		bg_changes_rebuild(daemon);
}

static int start(struct bg_daemon *daemon, struct bg_error *err)
{
	next_turn = event_new(daemon->loop, -1, 0, take_turn, daemon);
	if (!next_turn)
		return bg_fail_memory(err);
	sweep_shelf(daemon);
	bg_staged_sweep();
	bg_changes_rebuild_if_outdated(daemon);
	return 0;
}

static void tick(struct bg_daemon *daemon)
{
	static unsigned int seconds;

	if (++seconds % SWEEP_SECONDS)
		return;
	bg_staged_sweep();
	bg_changes_rebuild_if_outdated(daemon);
}

const struct bg_module bg_changes_module = {
	.start = start, .reload = bg_changes_rebuild_if_outdated, .tick = tick};
