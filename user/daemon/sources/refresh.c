/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/sources/refresh.h"

#include "base/log.h"
#include "daemon/fleet/fleet.h"
#include "daemon/sources/fetch.h"
#include "daemon/sources/source.h"

/* A reload waits this long for downloads. Slower ones become versions of their own. */
static const struct timeval patience = {.tv_sec = 3};

/* A `refresh` that is waiting for its lists. */
struct errand {
	struct bg_request *request;
	struct bg_lockout lockout;
	bool force;
	size_t pending;
	json_t *results;
};

/* Readings that become one change. */
struct batch {
	struct bg_daemon *daemon;
	bg_array(struct bg_fetch *) readings;
	struct errand *errand;
	/* It also applies the options and removals of the configuration. */
	bool is_reload, is_late;
	struct event *timer;
};

/* The reload that is still gathering its readings, and how many are not yet applied. */
static struct batch *gathering;
static size_t reloads;

json_t *bg_refreshable_names(const struct bg_daemon *daemon)
{
	json_t *names = json_object();

	bg_array_each(list, &daemon->live.version.lists)
		json_object_set_new(names, list->name, json_true());
	json_object_update(names, json_object_get(daemon->config, "list"));
	return names;
}

static void answer(struct errand *errand)
{
	struct bg_request *request = errand->request;
	json_t *result = json_pack("{sIsbso}", "version",
				   (json_int_t)request->daemon->live.version.number, "changed",
				   false, "lists", errand->results),
	       *entry;
	struct bg_error err;
	size_t i, failed = 0;

	json_array_foreach(errand->results, i, entry) {
		if (!strcmp(bg_json_string(entry, "result"), "changed"))
			json_object_set_new(result, "changed", json_true());
		if (json_object_get(entry, "error") && !failed++)
			bg_error_set(&err, "%s: %s", bg_json_string(entry, "name"),
				     bg_json_string(entry, "error"));
	}
	if (failed > 1)
		bg_error_set(&err, "%zu lists could not be refreshed, and stay as they were",
			     failed);
	if (failed)
		bg_reply_error(request, -EINVAL, &err, result);
	else
		bg_reply_json(request, result);
	free(errand);
}

static void tell(struct errand *errand, const struct bg_fetch *reading, const json_t *review)
{
	json_t *entry = json_pack(
		"{ss ss sO*}", "name", reading->name, "result",
		reading->is_superseded ? "superseded" : bg_json_string(reading->source, "result"),
		"error", reading->is_superseded ? NULL : json_object_get(reading->source, "error"));

	json_object_update_missing(entry, (json_t *)review);
	json_object_update_missing(entry, reading->report);
	json_array_append_new(errand->results, entry);
}

static struct bg_update *find_update(const struct bg_change *change, const char *name)
{
	bg_array_each(update, &change->updates)
		if (!strcmp(update->name, name))
			return update;
	return NULL;
}

static void conclude(struct bg_fetch *reading, const struct bg_change *change,
		     struct errand *errand)
{
	bool brings_rules = bg_fetch_brings_rules(reading);
	struct bg_update *update =
		change && brings_rules ? find_update(change, reading->name) : NULL;

	if (update && !update->rc && !change->rc) {
		json_object_update(reading->source, update->source);
		json_object_del(reading->source, "error");
	} else if (!reading->is_superseded) {
		if (brings_rules && !change) {
			reading->rc = bg_fail_memory(&reading->err);
		} else if (brings_rules) {
			reading->rc = -EINVAL;
			reading->err = update && update->rc ? update->err : change->err;
		}
		bg_fetch_record_result(reading);
	}
	if (errand)
		tell(errand, reading, update ? update->report : NULL);
	bg_fetch_free(reading);
	if (errand && !--errand->pending)
		answer(errand);
}

static void end_batch(struct batch *batch, const struct bg_change *change)
{
	bg_array_each(reading, &batch->readings)
		conclude(*reading, change, batch->errand);
	reloads -= batch->is_reload;
	free(batch->readings.items);
	free(batch);
}

static void on_applied(struct bg_change *change)
{
	struct batch *batch = change->context;

	if (batch->is_reload && change->rc)
		bg_log("cannot apply the declared lists: %s", change->err.message);
	end_batch(batch, change);
}

static struct bg_update *add_update(struct bg_change *change, const char *name)
{
	const json_t *declared = bg_source_declaration(change->daemon, name);
	struct bg_update *update = bg_change_add(change, name);
	const char *action = bg_json_string(declared, "action");
	const char *direction = bg_json_string(declared, "direction");

	if (!update)
		return NULL;
	update->automatic = true;
	if (!declared)
		return update;
	update->origin = BG_ORIGIN_CONFIG;
	update->options = (struct bg_list_options){
		*action ? bg_name_index(bg_action_names, action) : BG_DROP,
		*direction ? bg_name_index(bg_direction_names, direction) : BG_DIRECTION_BOTH,
		bg_json_bool(declared, "silent"), bg_json_bool(declared, "as_is")};
	return update;
}

/* New options go with the new rules: the old rules of a drop list must not turn into allows. */
static bool awaits_new_source(struct bg_daemon *daemon, const char *name)
{
	bool is_new;
	bg_autojson json_t *source = bg_source_current(daemon, name, &is_new);

	return !json_object_get(source, "digest");
}

static int plan_declared(struct bg_change *change, struct bg_error *err)
{
	bg_array_each(list, &change->daemon->live.version.lists) {
		bool declared = bg_source_declaration(change->daemon, list->name);
		struct bg_update *update;

		if (list->origin != BG_ORIGIN_CONFIG || find_update(change, list->name) ||
		    (declared && awaits_new_source(change->daemon, list->name)))
			continue;
		update = add_update(change, list->name);
		if (!update)
			return bg_fail_memory(err);
		update->origin = BG_ORIGIN_CONFIG;
		update->remove = !declared;
	}
	return 0;
}

/* Readings are judged only now, since a change ahead in the queue may have superseded them. */
static int plan(struct bg_change *change, struct bg_error *err)
{
	struct batch *batch = change->context;

	bg_array_each(item, &batch->readings) {
		struct bg_fetch *reading = *item;
		struct bg_update *update;

		if (!bg_fetch_brings_rules(reading))
			continue;
		update = add_update(change, reading->name);
		if (!update)
			return bg_fail_memory(err);
		update->incoming = reading->incoming;
		reading->incoming = (struct bg_staged){0};
		update->force = batch->errand && batch->errand->force;
		update->source = json_copy(reading->source);
		bg_source_keep_validators(update->source, reading->report);
	}
	return batch->is_reload && !gathering && !change->daemon->config_is_partial
		       ? plan_declared(change, err)
		       : 0;
}

static void submit(struct batch *batch)
{
	struct bg_change *change = NULL;

	if (batch->is_reload)
		change = bg_change_new(batch->daemon, "load the configuration");
	else if (bg_fetch_brings_rules(batch->readings.items[0]))
		change = bg_change_new(batch->daemon, "refresh %s", batch->readings.items[0]->name);
	if (!change) {
		end_batch(batch, NULL);
		return;
	}
	change->for_fleet =
		!batch->is_reload &&
		bg_span_starts(bg_span_of(batch->readings.items[0]->name), BG_FLEET_PREFIX);
	change->tolerant = true;
	change->plan = plan;
	change->done = on_applied;
	change->context = batch;
	if (batch->errand)
		change->lockout = batch->errand->lockout;
	bg_change_submit(change);
}

static void submit_alone(struct bg_fetch *reading)
{
	struct batch *batch = calloc(1, sizeof(*batch));

	if (batch && bg_array_push(&batch->readings, reading)) {
		batch->daemon = reading->daemon;
		batch->errand = reading->context;
		submit(batch);
	} else {
		free(batch);
		conclude(reading, NULL, reading->context);
	}
}

/* Submits what has arrived, and lets the rest go on alone. */
static void stop_gathering(void)
{
	struct batch *batch = bg_move(&gathering);
	size_t kept = 0;

	bg_array_each(reading, &batch->readings)
		if ((*reading)->is_over)
			batch->readings.items[kept++] = *reading;
		else
			(*reading)->done = submit_alone;
	batch->readings.count = kept;
	if (batch->timer)
		event_free(batch->timer);
	submit(batch);
}

static void gather(bg_unused struct bg_fetch *arrived)
{
	bg_array_each(reading, &gathering->readings)
		if (!(*reading)->is_over && (!gathering->is_late || !*(*reading)->feed.url))
			return;
	stop_gathering();
}

static void on_late(bg_unused int fd, bg_unused short events, bg_unused void *context)
{
	gathering->is_late = true;
	gather(NULL);
}

static bool has_lost_declaration(const struct bg_daemon *daemon, const char *name)
{
	const struct bg_list *list = bg_version_find(&daemon->live.version, name);

	return daemon->config_is_partial && list && list->origin == BG_ORIGIN_CONFIG;
}

static struct bg_fetch *start_reading(struct bg_daemon *daemon, const char *name, bool release_held)
{
	bool is_new;
	json_t *source = bg_source_current(daemon, name, &is_new);
	struct bg_fetch *reading;

	if (!bg_source_is_readable(source) || has_lost_declaration(daemon, name)) {
		json_decref(source);
		return NULL;
	}
	reading =
		bg_fetch_queue(daemon, name, source,
			       release_held || is_new ? json_object() : bg_held_load(daemon, name));
	if (reading)
		reading->done = submit_alone;
	return reading;
}

void bg_refresh_scheduled(struct bg_daemon *daemon, const char *name)
{
	if (!bg_fetches_include(name))
		start_reading(daemon, name, false);
}

/* A URL that is as it was keeps its schedule, so a restart downloads nothing. */
static bool must_read(struct bg_daemon *daemon, const char *name)
{
	const struct bg_list *list = bg_version_find(&daemon->live.version, name);
	bool is_new;
	bg_autojson json_t *source = bg_source_current(daemon, name, &is_new);

	return is_new || !list || list->origin != BG_ORIGIN_CONFIG || !list->segment ||
	       json_object_get(source, "path") || bg_fetches_include(name);
}

void bg_refresh_declared(struct bg_daemon *daemon)
{
	struct batch *batch = calloc(1, sizeof(*batch));
	const char *name;
	json_t *declaration;

	if (!batch)
		return;
	if (gathering)
		stop_gathering();
	bg_fetches_supersede_declared();
	*batch = (struct batch){daemon, .is_reload = true,
				.timer = evtimer_new(daemon->loop, on_late, NULL)};
	gathering = batch;
	reloads++;
	json_object_foreach(json_object_get(daemon->config, "list"), name, declaration) {
		struct bg_fetch *reading =
			must_read(daemon, name) ? start_reading(daemon, name, false) : NULL;

		if (reading && bg_array_push(&batch->readings, reading))
			reading->done = gather;
	}
	batch->is_late = !batch->timer || evtimer_add(batch->timer, &patience);
	bg_fetches_advance();
	gather(NULL);
}

bool bg_refresh_is_loading_declared(void)
{
	return reloads;
}

int bg_refresh_requested(struct bg_request *request, struct bg_error *err)
{
	bg_autojson json_t *names = bg_refreshable_names(request->daemon);
	bg_autofree struct errand *errand = calloc(1, sizeof(*errand));
	const char *name, *only = request->name;
	json_t *value;
	int rc = errand ? bg_option_switch(request, "force", &errand->force, err)
				  ?: bg_lockout_from_request(&errand->lockout, request, err)
			: bg_fail_memory(err);

	if (rc)
		return rc;
	if (*only && !json_object_get(names, only))
		return bg_fail(err, -ENOENT, "there is no list '%s'", bg_quote_string(only).text);
	if (has_lost_declaration(request->daemon, only))
		return bg_fail(
			err, -EPERM,
			"list '%s' is declared in the configuration file: mend that, and reload",
			only);
	json_object_foreach(names, name, value) {
		struct bg_fetch *reading = !*only || !strcmp(name, only)
						   ? start_reading(request->daemon, name, *only)
						   : NULL;

		if (reading) {
			reading->context = errand;
			errand->pending++;
		}
	}
	if (!errand->pending && bg_span_starts(bg_span_of(only), BG_FLEET_PREFIX))
		return bg_fail(err, -EINVAL,
			       "list '%s' is refreshed by the host that pushed its URL", only);
	if (*only && !errand->pending)
		return bg_fail(err, -EINVAL, "list '%s' was pushed from a file: push it again",
			       only);
	errand->request = request;
	errand->results = json_array();
	bg_fetches_advance();
	if (!errand->pending)
		answer(errand);
	errand = NULL;
	return 0;
}
