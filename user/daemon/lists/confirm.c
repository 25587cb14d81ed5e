/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/lists/confirm.h"

#include <sys/param.h>

#include "base/log.h"
#include "daemon/core/clock.h"
#include "daemon/core/status.h"
#include "daemon/core/troubles.h"
#include "daemon/lists/rollback.h"
#include "daemon/sources/subscriptions.h"

/* By list: {"deadline": steady ms, "version": the one to go back to, "source": as it was}. */
#define PENDING "unconfirmed"

static bool reverting;

static json_t *load_pending(struct bg_daemon *daemon)
{
	json_t *pending = NULL;
	struct bg_error err;

	if (bg_catalog_section(daemon->catalog, PENDING, &pending, &err))
		bg_log("%s", err.message);
	return pending;
}

/* A second unconfirmed push moves the deadline, and still goes back to the last confirmed state. */
int bg_confirm_record(const struct bg_change *change, const struct bg_update *update,
		      struct bg_error *err)
{
	struct bg_catalog *catalog = change->daemon->catalog;
	bg_autojson json_t *record = NULL, *source = NULL;
	int rc;

	/* A list that the configuration has taken over is no longer the push's to undo. */
	if (!change->confirm_ms)
		return update->automatic && update->origin != BG_ORIGIN_CONFIG
			       ? 0
			       : bg_catalog_put(catalog, PENDING, update->name, NULL, err);
	rc = bg_catalog_get(catalog, PENDING, update->name, &record, err)
		     ?: bg_catalog_get(catalog, BG_SOURCES, update->name, &source, err);
	if (rc || (!record && !update->changed))
		return rc;
	record = record
			 ?: json_pack("{sIsO*}", "version",
				      (json_int_t)change->daemon->live.version.number, "source",
				      source);
	if (json_object_set_new(record, "deadline",
				json_integer(bg_steady_ms() + change->confirm_ms)))
		return bg_fail_memory(err);
	return bg_catalog_put(catalog, PENDING, update->name, record, err);
}

bool bg_confirm_needs_version(struct bg_daemon *daemon, uint64_t number)
{
	bg_autojson json_t *pending = load_pending(daemon);
	const char *name;
	json_t *record;

	json_object_foreach(pending, name, record)
		if ((uint64_t)bg_json_integer(record, "version") == number)
			return true;
	return false;
}

static bool is_overdue(const json_t *record)
{
	return bg_json_integer(record, "deadline") <= bg_steady_ms();
}

/* Looks again when its turn comes, because `confirm` may have arrived meanwhile. */
static int plan_revert(struct bg_change *change, struct bg_error *err)
{
	json_t *pending = change->context = load_pending(change->daemon), *record;
	const char *name;
	void *next;
	int rc = 0;

	json_object_foreach_safe(pending, next, name, record)
	{
		if (!is_overdue(record)) {
			json_object_del(pending, name);
			continue;
		}
		snprintf(change->summary, sizeof(change->summary),
			 "roll back %s, which was not confirmed", name);
		rc = rc ?: bg_rollback_list(change, name, bg_json_integer(record, "version"), err);
	}
	return rc;
}

static int record_revert(struct bg_change *change, struct bg_error *err)
{
	struct bg_catalog *catalog = change->daemon->catalog;
	const char *name;
	json_t *record;
	int rc = 0;

	json_object_foreach(change->context, name, record)
		rc = rc ?: bg_catalog_put(catalog, BG_SOURCES, name, json_object_get(record, "source"), err)
			     ?: bg_catalog_put(catalog, PENDING, name, NULL, err);
	return rc;
}

/* Whether its image and programs are ready, and not yet in force. */
static bool is_only_unstored(struct bg_change *change)
{
	struct bg_ruleset *next = &change->next, *live = &change->daemon->live;
	struct bg_error ignored;

	return next->image.data && next->version.number > live->version.number &&
	       (next->datapath ||
		!bg_ruleset_fit(next, live, change->needs_names, false, &ignored));
}

/* It is the way out of a lock-out, so it is enforced even if only storing it failed. */
static void end_revert(struct bg_change *change)
{
	struct bg_daemon *daemon = change->daemon;
	struct bg_error err;

	if (change->rc)
		bg_trouble_set(BG_TROUBLE_REVERT,
			       "cannot finish rolling back an unconfirmed push: %s",
			       change->err.message);
	else
		bg_trouble_clear(BG_TROUBLE_REVERT);
	if (change->rc && is_only_unstored(change)) {
		bg_log("version %llu, not yet stored: %s",
		       (unsigned long long)change->next.version.number, change->summary);
		if (bg_ruleset_install(daemon, &change->next, &err))
			bg_log("%s", err.message);
	}
	json_decref(change->context);
	reverting = false;
}

static void tick(struct bg_daemon *daemon)
{
	bg_autojson json_t *pending = reverting ? NULL : load_pending(daemon);
	struct bg_change *change;
	const char *name;
	json_t *record;

	if (pending && !json_object_size(pending))
		bg_trouble_clear(BG_TROUBLE_REVERT);
	json_object_foreach(pending, name, record) {
		if (reverting || !is_overdue(record) ||
		    !(change = bg_change_new(daemon, "roll back")))
			continue;
		change->plan = plan_revert;
		change->record = record_revert;
		change->done = end_revert;
		reverting = true;
		bg_change_submit(change);
	}
}

static int start(struct bg_daemon *daemon, bg_unused struct bg_error *err)
{
	tick(daemon);
	return 0;
}

static int confirm(struct bg_request *request, struct bg_error *err)
{
	struct bg_catalog *catalog = request->daemon->catalog;
	bg_autojson json_t *pending = load_pending(request->daemon), *names = json_array();
	const char *name;
	json_t *record;
	int rc = bg_catalog_begin(catalog, err);

	json_object_foreach(pending, name, record)
		if (!rc && !is_overdue(record)) {
			json_array_append_new(names, json_string(name));
			rc = bg_catalog_put(catalog, PENDING, name, NULL, err);
		}
	if (!rc && !json_array_size(names))
		rc = bg_fail(
			err, -ENOENT,
			"no push is waiting to be confirmed: see 'bloomgate versions' for one that ran out of time");
	return bg_catalog_end(catalog, rc, err)
		       ?: bg_reply_json(request, json_pack("{sO}", "confirmed", names));
}

static void describe(struct bg_daemon *daemon, json_t *status)
{
	bg_autojson json_t *pending = load_pending(daemon);
	const char *name;
	json_t *record;

	json_object_foreach(pending, name, record)
		bg_status_attention(
			status, "list '%s' rolls back in %s unless you run 'bloomgate confirm'",
			name,
			bg_format_duration(
				MAX(bg_json_integer(record, "deadline") - bg_steady_ms(), 0) /
				1000 * 1000)
				.text);
}

static const struct bg_route routes[] = {
	{EVHTTP_REQ_POST, "/v1/confirm", BG_ACCESS_ROOT, confirm},
	{0},
};

const struct bg_module bg_confirm_module = {routes, .start = start, .tick = tick,
					    .describe = describe};
