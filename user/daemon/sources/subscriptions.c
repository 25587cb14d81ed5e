/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/sources/subscriptions.h"

#include "base/log.h"
#include "daemon/core/clock.h"
#include "daemon/core/metrics.h"
#include "daemon/core/status.h"
#include "daemon/sources/fetch.h"
#include "daemon/sources/past_sources.h"
#include "daemon/sources/refresh.h"
#include "daemon/sources/source.h"

/* Half a tick, so that a period of whole seconds is not rounded up by one. */
enum { EARLY_MS = 500, HELD_MAX = 64 };

/* When each list is due, or 0. It spares the catalog, and holds when that cannot be written. */
static json_t *schedule;

void bg_subscriptions_set_due(const char *name, const json_t *source)
{
	int64_t due = bg_json_integer(source, "due");

	/* A server's Retry-After is never cut short. */
	if (due && json_object_get(source, "error"))
		due += EARLY_MS;
	json_object_set_new(schedule, name, json_integer(due));
}

void bg_subscriptions_inherit(struct bg_daemon *daemon, const char *name, json_t *source)
{
	static const char *const with_url[] = {"format", "column", "header", "proxy"};
	bg_autojson json_t *old = bg_source_load(daemon, name);
	const json_t *url = json_object_get(source, "url");

	if (!url || !bg_version_find(&daemon->live.version, name))
		return;
	if (!json_object_get(source, "every"))
		json_object_set_new(source, "every", json_integer(bg_json_integer(old, "every")));
	for (size_t i = 0;
	     json_equal(url, json_object_get(old, "url")) && i < bg_count_of(with_url); i++)
		if (!json_object_get(source, with_url[i]) && json_object_get(old, with_url[i]))
			json_object_set(source, with_url[i], json_object_get(old, with_url[i]));
}

static void hold_off(json_t *held, const char *digest)
{
	if (!*digest)
		return;
	if (json_object_size(held) == HELD_MAX)
		json_object_del(held, json_object_iter_key(json_object_iter(held)));
	json_object_set_new(held, digest, json_true());
}

static int record_rollback(struct bg_daemon *daemon, const struct bg_update *update,
			   struct bg_error *err)
{
	bg_autojson json_t *held = bg_held_load(daemon, update->name), *source = NULL;

	if (!update->remove && !bg_source_declaration(daemon, update->name))
		source = bg_source_in_version(daemon, update->name, update->restored_version);
	if (source)
		json_object_clear(held);
	hold_off(held, source ? bg_json_string(source, "digest") : update->replaced.hex);
	json_object_del(held, update->digest.hex);
	return (source ? bg_source_replace(daemon, update->name, source, err) : 0)
		       ?: bg_held_save(daemon, update->name, held, err);
}

/* A removed list keeps its record, so that a rollback brings its subscription back too. */
int bg_subscriptions_record(struct bg_daemon *daemon, const struct bg_update *update,
			    struct bg_error *err)
{
	if (update->restores || update->remove || (update->source && !update->automatic))
		bg_fetches_supersede(update->name);
	json_object_del(schedule, update->name);
	if (update->restores)
		return record_rollback(daemon, update, err);
	if (!update->source)
		return 0;
	json_object_set_new(update->source, "digest", json_string(update->digest.hex));
	bg_source_note_success(update->source, update->changed ? "changed" : "unchanged");
	return (update->changed ? bg_source_replace(daemon, update->name, update->source, err)
				: bg_catalog_put(daemon->catalog, BG_SOURCES, update->name,
						 update->source, err))
		       ?: bg_held_save(daemon, update->name, NULL, err);
}

void bg_subscriptions_describe(struct bg_daemon *daemon, const struct bg_list *list, json_t *entry)
{
	bg_autojson json_t *source = bg_source_load(daemon, list->name);
	bg_autojson json_t *held = bg_held_load(daemon, list->name);

	json_object_update_new(entry, bg_source_describe(source));
	json_object_set_new(entry, "held",
			    json_boolean(bg_source_is_readable(source) && json_object_size(held)));
}

/* Forgets the sources, and so the secrets, of lists that no rollback can bring back. */
static int forget_unreachable(struct bg_daemon *daemon, struct bg_error *err)
{
	bg_autojson json_t *names = bg_refreshable_names(daemon), *sources = NULL, *digests = NULL;
	int rc = bg_catalog_section(daemon->catalog, BG_SOURCES, &sources, err)
			 ?: bg_catalog_digests(daemon->catalog, &digests, err);
	const char *name;
	json_t *source;

	json_object_foreach(sources, name, source)
		if (!rc && !json_object_get(names, name) &&
		    !bg_version_find(&daemon->live.version, name) &&
		    !json_object_get(digests, bg_json_string(source, "digest")))
			rc = bg_catalog_put(daemon->catalog, BG_SOURCES, name, NULL, err)
				     ?: bg_held_save(daemon, name, NULL, err);
	return rc ?: bg_past_sources_prune(daemon, err);
}

static void follow_history(struct bg_daemon *daemon)
{
	static uint64_t followed;
	struct bg_error err;

	if (followed == daemon->live.version.number)
		return;
	followed = daemon->live.version.number;
	if (forget_unreachable(daemon, &err))
		bg_log("%s", err.message);
}

static void tick(struct bg_daemon *daemon)
{
	bg_autojson json_t *names = bg_refreshable_names(daemon);
	const char *name;
	json_t *value;

	json_object_foreach(names, name, value) {
		int64_t due;

		if (!json_object_get(schedule, name)) {
			bg_autojson json_t *source = bg_source_load(daemon, name);

			bg_subscriptions_set_due(name, source);
		}
		due = bg_json_integer(schedule, name);
		if (due && due <= bg_steady_ms() + EARLY_MS && !bg_refresh_is_loading_declared())
			bg_refresh_scheduled(daemon, name);
	}
	bg_fetches_advance();
	follow_history(daemon);
}

static int start(struct bg_daemon *daemon, struct bg_error *err)
{
	schedule = json_object();
	if (!schedule)
		return bg_fail_memory(err);
	bg_refresh_declared(daemon);
	return 0;
}

static void call_attention(json_t *status, const json_t *entry, const char *consequence)
{
	const char *name = bg_json_string(entry, "name");

	if (json_object_get(entry, "last_error"))
		bg_status_attention(status, "list '%s' %s: %s", name, consequence,
				    bg_json_string(entry, "last_error"));
	else if (bg_json_bool(entry, "held"))
		bg_status_attention(
			status,
			"list '%s' was rolled back, and stays so until its feed changes or you run 'bloomgate refresh %s'",
			name, name);
}

static void describe(struct bg_daemon *daemon, json_t *status)
{
	json_t *missing = json_array(), *entry;
	const char *name;
	size_t i;

	json_array_foreach(json_object_get(status, "lists"), i, entry)
		call_attention(status, entry, "could not be updated");
	json_object_foreach(json_object_get(daemon->config, "list"), name, entry) {
		bg_autojson json_t *source = NULL, *described = NULL;

		if (bg_version_find(&daemon->live.version, name))
			continue;
		source = bg_source_load(daemon, name);
		described = bg_source_describe(source);
		json_object_set_new(described, "name", json_string(name));
		json_array_append(missing, described);
		call_attention(status, described, "is declared but not loaded");
	}
	json_object_set_new(status, "lists_not_loaded", missing);
}

static void measure(bg_unused struct bg_daemon *daemon, const json_t *status,
		    struct bg_metrics *metrics)
{
	static const char *const groups[] = {"lists", "lists_not_loaded"};
	static const struct bg_metric_member members[] = {
		{"age_seconds",
		 {"list_age_seconds", BG_GAUGE,
		  "Time since the list was last pushed, or found to agree with its source."}},
		{"every_seconds",
		 {"list_update_period_seconds", BG_GAUGE, "How often the list's source is read."}},
		{"last_update_ok",
		 {"list_last_update_success", BG_GAUGE,
		  "0 if the last try to update the list failed."}},
		{"failures", {"list_update_failures", BG_GAUGE, "Tries in a row that failed."}},
		{"held",
		 {"list_held", BG_GAUGE, "1 while content that was rolled back is held off."}},
		{0},
	};
	json_t *entry;
	size_t i;

	for (size_t group = 0; group < bg_count_of(groups); group++)
		json_array_foreach(json_object_get(status, groups[group]), i, entry)
			bg_measure_members(metrics, members, entry, "list",
					   bg_json_string(entry, "name"));
}

/* `push` leaves the download to the daemon when that has options for it, which may be secret. */
static int get_source(struct bg_request *request, bg_unused struct bg_error *err)
{
	bool exists = bg_version_find(&request->daemon->live.version, request->name);
	bg_autojson json_t *source = exists ? bg_source_load(request->daemon, request->name) : NULL;
	json_t *result = bg_source_describe(source);

	json_object_set_new(result, "has_download_options",
			    json_boolean(*bg_json_string(source, "url") &&
					 (*bg_json_string(source, "header") ||
					  *bg_json_string(source, "proxy") ||
					  *bg_json_string(source, "format") ||
					  *bg_json_string(source, "column"))));
	return bg_reply_json(request, result);
}

static const struct bg_route routes[] = {
	{EVHTTP_REQ_POST, "/v1/refresh", BG_ACCESS_ROOT, bg_refresh_requested, "force ssh"},
	{EVHTTP_REQ_POST, "/v1/refresh/*", BG_ACCESS_ROOT, bg_refresh_requested, "force ssh"},
	{EVHTTP_REQ_GET, "/v1/sources/*", BG_ACCESS_READ, get_source},
	{0},
};

const struct bg_module bg_subscriptions_module = {
	routes,       .start = start,       .reload = bg_refresh_declared,
	.tick = tick, .describe = describe, .measure = measure};
