/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * `push`. The rules come as the body, from a URL, or as a segment that the CLI has had read into
 * incoming/, which spares the daemon from holding a large file.
 */

#include <event2/buffer.h>
#include <sys/mman.h>

#include "base/log.h"
#include "config/config.h"
#include "daemon/core/work.h"
#include "daemon/fleet/fleet.h"
#include "daemon/lists/change.h"
#include "daemon/sources/subscriptions.h"
#include "fetch/reader.h"

#define PUSH_OPTIONS "action direction silent as_is format column dry_run confirm force ssh fleet"

enum { SHORTEST_PERIOD_MS = 1000 };

struct push {
	struct bg_request *request;
	struct bg_change *change;
	struct bg_feed feed;
	int segment_fd;
	/* The reader's, if the daemon ran it. */
	json_t *report;
	int rc;
	struct bg_error err;
};

static void free_push(struct push **owner)
{
	struct push *push = *owner;

	if (!push)
		return;
	bg_change_free(push->change);
	bg_close(&push->feed.fd);
	bg_close(&push->segment_fd);
	json_decref(push->report);
	free(push);
}

static int read_switch(const struct bg_request *request, const char *key, int *option,
		       struct bg_error *err)
{
	bool on = false;
	int rc = bg_option_switch(request, key, &on, err);

	if (json_object_get(request->options, key))
		*option = on;
	return rc;
}

static int read_list_options(const struct bg_request *request, struct bg_list_options *options,
			     struct bg_error *err)
{
	int action = BG_KEEP;
	int rc = bg_option_choice(request, "action", bg_action_names + BG_FLAG, &action, err)
			 ?: bg_option_choice(request, "direction", bg_direction_names, &options->direction, err)
			 ?: read_switch(request, "silent", &options->silent, err)
			 ?: read_switch(request, "as_is", &options->as_is, err);

	options->action = action == BG_KEEP ? BG_KEEP : BG_FLAG + action;
	return rc;
}

static int read_source(const struct bg_request *request, const char *name, json_t *source,
		       struct bg_error *err)
{
	static const char *const keys[] = {"url",   "format", "column",       "header",
					   "proxy", "etag",   "last_modified"};
	const char *every = bg_option_string(request, "every");
	int64_t period = 0;
	int rc = every && !strcmp(every, "off")
			 ? 0
			 : bg_option_duration(request, "every", &period, err);

	if (!rc && period && period < SHORTEST_PERIOD_MS)
		rc = bg_fail(err, -EINVAL, "every: it must be at least 1s");
	if (!rc && period && !bg_option_string(request, "url"))
		rc = bg_fail(
			err, -EINVAL,
			"every: only a URL can be subscribed to; declare a file in the configuration instead");
	for (size_t i = 0; i < bg_count_of(keys); i++)
		if (bg_option_string(request, keys[i]))
			json_object_set(source, keys[i],
					json_object_get(request->options, keys[i]));
	if (json_object_get(request->options, "every"))
		json_object_set_new(source, "every", json_integer(period));
	bg_subscriptions_inherit(request->daemon, name, source);
	return rc;
}

static void answer(struct bg_change *change)
{
	bg_scoped(free_push) struct push *push = change->context;

	json_object_update_missing(change->updates.items[0].report, push->report);
	change->context = push->request;
	bg_change_reply(change);
}

static int begin(struct push **made, struct bg_request *request, struct bg_error *err)
{
	struct push *push = *made = malloc(sizeof(*push));
	struct bg_change *change;
	struct bg_update *update;

	if (!push)
		return bg_fail_memory(err);
	*push = (struct push){request, bg_change_new(request->daemon, "push %s", request->name),
			      .feed.fd = -1, .segment_fd = -1};
	change = push->change;
	update = change ? bg_change_add(change, request->name) : NULL;
	if (!update)
		return bg_fail_memory(err);
	change->done = answer;
	change->context = push;
	update->source = json_object();
	return bg_check_label("a list's name", request->name, err)
		       ?: read_list_options(request, &update->options, err)
		       ?: bg_fleet_claim(change, request, err) ?: read_source(request, update->name, update->source, err)
		       ?: bg_option_switch(request, "force", &update->force, err)
		       ?: bg_option_switch(request, "dry_run", &change->dry_run, err)
		       ?: bg_option_duration(request, "confirm", &change->confirm_ms, err)
		       ?: bg_lockout_from_request(&change->lockout, request, err);
}

static void read_feed(void *context)
{
	struct push *push = context;

	push->rc = bg_feed_read(&push->feed, push->segment_fd, &push->report, &push->err);
}

static void submit_feed(void *context)
{
	struct push *push = context;

	/* An interrupted push must not land minutes later, on top of what came after it. */
	if (!push->rc && push->feed.url && bg_request_is_abandoned(push->request)) {
		push->rc = bg_fail(&push->err, -ECANCELED, "the push was interrupted");
		bg_log("%s: %s", push->change->summary, push->err.message);
	}
	if (push->rc) {
		bg_reply_error(push->request, -EINVAL, &push->err, json_incref(push->report));
		free_push(&push);
		return;
	}
	bg_change_submit(bg_move(&push->change));
}

static int start_reader(struct push **owner, struct bg_error *err)
{
	struct push *push = *owner;
	const struct bg_request *request = push->request;
	const json_t *source = push->change->updates.items[0].source;
	int rc;

	push->feed.label = request->name;
	push->feed.url = bg_option_string(request, "url");
	push->feed.format = bg_json_string(source, "format");
	push->feed.column = bg_json_string(source, "column");
	push->feed.header = bg_json_string(source, "header");
	push->feed.proxy = bg_json_string(source, "proxy");
	push->segment_fd = bg_staged_create(&push->change->updates.items[0].incoming, err);
	rc = push->segment_fd < 0
		     ? push->segment_fd
		     : bg_work_start(request->daemon->loop, read_feed, submit_feed, push, err);
	if (!rc)
		*owner = NULL;
	return rc;
}

static int push_body(struct bg_request *request, struct bg_error *err)
{
	struct evbuffer *body = evhttp_request_get_input_buffer(request->http);
	bg_scoped(free_push) struct push *push = NULL;
	int rc = begin(&push, request, err);

	if (rc)
		return rc;
	push->feed.fd = memfd_create("list", MFD_CLOEXEC);
	while (evbuffer_get_length(body))
		if (evbuffer_write(body, push->feed.fd) < 0)
			return bg_fail_errno(err, "cannot hold the list");
	lseek(push->feed.fd, 0, SEEK_SET);
	return start_reader(&push, err);
}

/* With neither a segment nor a URL, only the list's options change. */
static int push_described(struct bg_request *request, struct bg_error *err)
{
	const char *segment = bg_option_string(request, "segment");
	bg_scoped(free_push) struct push *push = NULL;
	struct bg_update *update;
	int rc = begin(&push, request, err);

	if (rc)
		return rc;
	if (!segment && bg_option_string(request, "url"))
		return start_reader(&push, err);
	update = &push->change->updates.items[0];
	if (!segment)
		json_decref(bg_move(&update->source));
	else if ((rc = bg_staged_parse(&update->incoming, segment, err)))
		return rc;
	bg_change_submit(bg_move(&push->change));
	push = NULL;
	return 0;
}

static const struct bg_route routes[] = {
	{EVHTTP_REQ_PUT, "/v1/lists/*", BG_ACCESS_ROOT, push_body, PUSH_OPTIONS},
	{EVHTTP_REQ_POST, "/v1/lists/*", BG_ACCESS_ROOT, push_described,
	 PUSH_OPTIONS " url every header proxy segment etag last_modified", .json_body = true},
	{0},
};

const struct bg_module bg_push_module = {routes};
