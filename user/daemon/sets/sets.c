/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The daemon's sets: their start and upkeep, their place in `status`, and the jobs for requests. */

#include "daemon/sets/sets.h"

#include <event2/buffer.h>

#include "base/log.h"
#include "base/paths.h"
#include "config/config.h"
#include "daemon/core/status.h"
#include "daemon/core/troubles.h"
#include "daemon/core/work.h"
#include "set/report.h"

/* Jobs outlive clients that give up, so the limit on connections does not bound them. */
enum { JOBS_MAX = 512 };

/* NULL while their directory cannot be read, and `unreadable` then says why. */
static struct bg_sets *sets;
static struct bg_error unreadable;
static size_t jobs;
static bool maintaining;

static void free_job(struct bg_set_job *job)
{
	if (job->body)
		evbuffer_free(job->body);
	json_decref(job->given);
	json_decref(job->result);
	bg_buffer_free(&job->lines);
	bg_set_release(job->set);
	free(job);
	jobs--;
}

/* Leaves `admitted` false without failing while the set, and so its group, has not been read. */
static int admit(struct bg_set_job *job, bool may_wait, struct bg_error *err)
{
	const struct bg_request *request = job->request;
	struct bg_set_info info;

	job->admitted = job->right == BG_SET_NONE || bg_request_is_root(request) ||
			(job->right == BG_SET_READ && bg_request_may_read(request));
	if (job->admitted)
		return 0;
	bg_set_describe(job->set, &info);
	job->admitted = info.options.group[0] && bg_request_in_group(request, info.options.group);
	if (job->admitted || (may_wait && !info.loaded && !info.fault.message[0]))
		return 0;
	return bg_fail(err, -EACCES, "permission denied: only root%s%s%s may %s set '%s'",
		       job->right == BG_SET_READ ? " and the group bloomgate" : "",
		       info.options.group[0] ? " and the group " : "", info.options.group,
		       job->right == BG_SET_READ ? "read" : "change", info.name);
}

static void run_job(void *context)
{
	struct bg_set_job *job = context;

	if (job->admitted)
		job->rc = job->run(job, &job->err);
	else
		bg_set_load(job->set, &job->err);
}

static void finish_job(void *context)
{
	struct bg_set_job *job = context;
	struct bg_request *request = job->request;

	if (!job->admitted) {
		int rc = admit(job, false, &job->err)
				 ?: bg_work_start(request->daemon->loop, run_job, finish_job, job,
						  &job->err);

		if (!rc)
			return;
		job->rc = rc;
	}
	if (job->rc) {
		bg_reply_error(request, job->rc, &job->err, NULL);
	} else if (job->result) {
		bg_reply_json(request, bg_move(&job->result));
	} else {
		bg_reply_add_count(request, "X-Matched", job->matched);
		bg_reply_buffer(request,
				job->as_text || job->compact ? BG_TEXT_TYPE : BG_JSON_LINES_TYPE,
				&job->lines);
	}
	free_job(job);
}

/* The job takes what it reads, since a request may be freed under it when the daemon stops. */
static int take_input(struct bg_set_job *job, struct bg_request *request, struct bg_error *err)
{
	const char *type =
		evhttp_find_header(evhttp_request_get_input_headers(request->http), "Content-Type");

	job->request = request;
	job->sets = sets;
	bg_copy_string(job->name, request->name);
	job->json_body = type && !strncasecmp(type, BG_JSON_TYPE, strlen(BG_JSON_TYPE));
	job->as_text = bg_request_wants_text(request);
	job->given = json_deep_copy(request->options);
	job->body = evbuffer_new();
	if (!job->given || !job->body ||
	    evbuffer_add_buffer(job->body, evhttp_request_get_input_buffer(request->http)))
		return bg_fail_memory(err);
	return job->right == BG_SET_NONE ? 0 : bg_sets_find(sets, job->name, &job->set, err);
}

int bg_set_job_start(struct bg_request *request, const struct bg_set_job *wanted,
		     struct bg_error *err)
{
	struct bg_set_job *job;
	int rc;

	if (!sets)
		return bg_fail(err, -EIO, "%s", unreadable.message);
	if (jobs >= JOBS_MAX && !bg_request_is_root(request))
		return bg_fail(err, -EBUSY, "too many requests are waiting for sets; try again");
	job = malloc(sizeof(*job));
	if (!job)
		return bg_fail_memory(err);
	jobs++;
	*job = *wanted;
	rc = take_input(job, request, err)
		     ?: admit(job, true, err)
		     ?: bg_work_start(request->daemon->loop, run_job, finish_job, job, err);
	if (rc)
		free_job(job);
	return rc;
}

static void load_all(bg_unused void *context)
{
	struct bg_error err;

	for (struct bg_set *set = NULL; (set = bg_sets_next(sets, set));)
		if (bg_set_load(set, &err))
			bg_log("%s", err.message);
}

static void maintain_all(bg_unused void *context)
{
	for (struct bg_set *set = NULL; (set = bg_sets_next(sets, set));)
		bg_set_maintain(set);
}

static void end_maintenance(bg_unused void *context)
{
	maintaining = false;
}

/* A thread that cannot start is tried again at the next tick, and requests load what they need. */
static void in_background(struct bg_daemon *daemon, void (*run)(void *context))
{
	bg_autoset struct bg_set *any = bg_sets_next(sets, NULL);
	struct bg_error err;

	if (any && !maintaining)
		maintaining = !bg_work_start(daemon->loop, run, end_maintenance, NULL, &err);
}

static double fill_alarm(const struct bg_daemon *daemon)
{
	return bg_json_number(bg_config_section(daemon->config, "filter"), "fill_alarm");
}

static void open_sets(struct bg_daemon *daemon)
{
	if (bg_sets_open(&sets, bg_path(BG_PLACE_STATE, "sets").text, fill_alarm(daemon),
			 &unreadable)) {
		bg_trouble_set(BG_TROUBLE_SETS, "no set can be used: %s", unreadable.message);
		return;
	}
	bg_trouble_clear(BG_TROUBLE_SETS);
	in_background(daemon, load_all);
}

static int start(struct bg_daemon *daemon, bg_unused struct bg_error *err)
{
	open_sets(daemon);
	return 0;
}

static void reload(struct bg_daemon *daemon)
{
	if (sets)
		bg_sets_set_fill_alarm(sets, fill_alarm(daemon));
}

static void tick(struct bg_daemon *daemon)
{
	if (sets)
		in_background(daemon, maintain_all);
	else
		open_sets(daemon);
}

static void describe_filter(json_t *status, const struct bg_set_info *info)
{
	static const char *const unknowable[] = {"observed_rate", "negatives", "false_positives",
						 "hits"};
	json_t *filters = json_object_get(status, "filters");
	char name[sizeof("set:") + BG_LABEL_MAX];
	struct bg_filter_report report = {
		.name = name,
		.bits = info->filter.shape.bits,
		.keys = info->keys,
		.hashes = info->filter.shape.hashes,
		.target_rate = info->options.rate,
		.health = {info->health.fill_ratio, info->health.predicted_rate},
		.counts = {.negatives = info->filter_lookups.negatives,
			   .false_positives = info->filter_lookups.false_positives,
			   .hits = info->filter_lookups.hits},
	};

	snprintf(name, sizeof(name), "set:%s", info->name);
	bg_status_add_filter(status, &report);
	for (size_t i = 0; info->options.approximate && i < bg_count_of(unknowable); i++)
		json_object_del(json_array_get(filters, json_array_size(filters) - 1),
				unknowable[i]);
}

static void describe(bg_unused struct bg_daemon *daemon, json_t *status)
{
	struct bg_set_info info;

	for (struct bg_set *set = NULL; sets && (set = bg_sets_next(sets, set));) {
		bg_set_describe(set, &info);
		if (bg_set_warning(&info))
			bg_status_attention(status, "set '%s': %s", info.name,
					    bg_set_warning(&info));
		if (info.loaded)
			describe_filter(status, &info);
	}
}

static void stop(bg_unused struct bg_daemon *daemon)
{
	if (sets)
		bg_sets_forget_digests(sets);
}

const struct bg_module bg_sets_module = {bg_set_routes,        start,       reload, .tick = tick,
					 .describe = describe, .stop = stop};
