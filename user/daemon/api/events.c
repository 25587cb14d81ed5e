/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `watch`, which gets events as JSON lines for as long as the client stays, and `top`. */

#include <inttypes.h>

#include "base/clock.h"
#include "daemon/api/api.h"
#include "daemon/events/offenders.h"

/* A watcher holds at most twice the backlog: one that is being sent, and one that is filling. */
enum { BACKLOG_BYTES = 512 << 10, NOTICE_MS = 1000 };

struct watcher {
	struct bg_reply_stream stream;
	struct bg_listener listener;
	struct bg_buffer backlog;
	struct bg_events *events;
	int64_t noticed_at;
};

static struct watcher *watcher_of(struct bg_listener *listener)
{
	return bg_container_of(listener, struct watcher, listener);
}

static void queue_event(struct bg_listener *listener, const struct bg_told_event *event)
{
	struct bg_buffer *backlog = &watcher_of(listener)->backlog;

	if (backlog->length >= BACKLOG_BYTES) {
		bg_events_leave_out(watcher_of(listener)->events, listener, BG_LOSS_SLOW_WATCHER);
		return;
	}
	bg_buffer_append(backlog, event->line.data, event->line.length);
}

static void wake(struct bg_listener *listener)
{
	bg_reply_stream_wake(&watcher_of(listener)->stream);
}

static enum bg_reply_stream_step send_backlog(struct bg_reply_stream *stream, struct bg_buffer *out)
{
	struct watcher *watcher = (struct watcher *)stream;

	*out = watcher->backlog;
	watcher->backlog = (struct bg_buffer){0};
	if (watcher->listener.left_out && bg_boot_ms() >= watcher->noticed_at + NOTICE_MS) {
		bg_buffer_printf(out, "{\"left_out\":%" PRIu64 "}\n", watcher->listener.left_out);
		watcher->listener.left_out = 0;
		watcher->noticed_at = bg_boot_ms();
	}
	return BG_STREAM_WAIT;
}

static void dismiss(struct bg_reply_stream *stream)
{
	struct watcher *watcher = (struct watcher *)stream;

	bg_events_leave(watcher->events, &watcher->listener);
	bg_buffer_free(&watcher->backlog);
	free(watcher);
}

static int watch(struct bg_request *request, struct bg_error *err)
{
	struct watcher *watcher = malloc(sizeof(*watcher));

	if (!watcher)
		return bg_fail_memory(err);
	*watcher = (struct watcher){.stream = {send_backlog, dismiss},
				    .listener = {queue_event, wake},
				    .events = bg_api_of(request)->events};
	bg_events_listen(watcher->events, &watcher->listener);
	return bg_reply_with_stream(request, BG_JSON_LINES_TYPE, &watcher->stream);
}

static int get_offenders(struct bg_request *request, bg_unused struct bg_error *err)
{
	return bg_reply_json(request, bg_offenders_describe(bg_api_of(request)->offenders));
}

const struct bg_route bg_event_routes[] = {
	{EVHTTP_REQ_GET, "/v1/offenders", BG_ACCESS_READ, get_offenders},
	{EVHTTP_REQ_GET, "/v1/events", BG_ACCESS_READ, watch},
	{0},
};
