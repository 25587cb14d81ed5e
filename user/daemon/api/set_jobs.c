/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/api/set_jobs.h"

#include <event2/buffer.h>

#include "daemon/sets/sets.h"

/* Jobs outlive clients that give up, so the limit on connections does not bound them. */
enum { JOBS_MAX = 512 };

static void free_job(struct bg_set_job *job)
{
	if (job->body)
		evbuffer_free(job->body);
	json_decref(job->given);
	json_decref(job->result);
	bg_buffer_free(&job->lines);
	bg_set_release(job->set);
	job->api->set_jobs--;
	free(job);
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
				 ?: bg_work_start(&job->api->core->loop, run_job, finish_job, job,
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
	job->sets = job->api->sets->sets;
	bg_copy_string(job->name, request->name);
	job->json_body = type && !strncasecmp(type, BG_JSON_TYPE, strlen(BG_JSON_TYPE));
	job->as_text = bg_request_wants_text(request);
	job->given = json_deep_copy(request->options);
	job->body = evbuffer_new();
	if (!job->given || !job->body ||
	    evbuffer_add_buffer(job->body, evhttp_request_get_input_buffer(request->http)))
		return bg_fail_memory(err);
	return job->right == BG_SET_NONE ? 0 : bg_sets_find(job->sets, job->name, &job->set, err);
}

int bg_set_job_start(struct bg_request *request, const struct bg_set_job *wanted,
		     struct bg_error *err)
{
	struct bg_api *api = bg_api_of(request);
	struct bg_set_job *job;
	int rc;

	if (!api->sets->sets)
		return bg_fail(err, -EIO, "%s", api->sets->unreadable.message);
	if (api->set_jobs >= JOBS_MAX && !bg_request_is_root(request))
		return bg_fail(err, -EBUSY, "too many requests are waiting for sets; try again");
	job = malloc(sizeof(*job));
	if (!job)
		return bg_fail_memory(err);
	api->set_jobs++;
	*job = *wanted;
	job->api = api;
	rc = take_input(job, request, err)
		     ?: admit(job, true, err)
		     ?: bg_work_start(&job->api->core->loop, run_job, finish_job, job, err);
	if (rc)
		free_job(job);
	return rc;
}
