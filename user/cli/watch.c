/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `watch`. */

#include <bloomgate/filter.h>
#include <math.h>
#include <time.h>

#include "base/log.h"
#include "cli/api.h"
#include "cli/render.h"
#include "cli/top.h"
#include "event/event.h"

/* A false positive hides an offender, so the rate is low: it costs about five bytes each. */
static const struct bg_filter_options seen_options = {
	.kind = BG_FILTER_SCALABLE, .keys = 10000, .rate = 1e-7};

struct watch {
	bool json;
	/* NULL unless each offender is to be shown once. */
	struct bg_filter *seen;
	/* The start of a line whose end has not arrived. */
	struct bg_buffer pending;
};

/* An offender that cannot be remembered is shown again, which loses nothing. */
static bool is_repeat(struct watch *watch, const char *key)
{
	size_t length = bg_offender_length(key);

	if (!watch->seen)
		return false;
	if (bg_filter_contains(watch->seen, key, length))
		return true;
	bg_filter_add(watch->seen, key, length);
	return false;
}

static void print_event(const json_t *event)
{
	long long milliseconds = llround(1000 * bg_json_number(event, "time"));
	bg_autobuffer struct bg_buffer fields = {0};
	char when[32];

	strftime(when, sizeof(when), "%FT%T",
		 localtime_r(&(time_t){milliseconds / 1000}, &(struct tm){0}));
	bg_event_append_fields(&fields, event, '\t');
	printf("%s.%03lld\t%s\n", when, milliseconds % 1000, bg_buffer_string(&fields));
}

static void show_line(struct watch *watch, const char *line, size_t length)
{
	bg_autojson json_t *event = json_loadb(line, length, 0, NULL);
	long long left_out = bg_json_integer(event, "left_out");

	if (!left_out && is_repeat(watch, bg_json_string(event, "key")))
		return;
	if (watch->json) {
		fwrite(line, 1, length, stdout);
	} else if (left_out) {
		fflush(stdout);
		bg_log("%s left out", bg_format_amount(left_out, "event").text);
	} else {
		print_event(event);
	}
}

static int receive(const char *bytes, size_t length, void *context, struct bg_error *err)
{
	struct watch *watch = context;
	struct bg_buffer *pending = &watch->pending;

	for (const char *end = bytes + length, *next; bytes < end; bytes = next) {
		const char *newline = memchr(bytes, '\n', end - bytes);

		next = newline ? newline + 1 : end;
		bg_buffer_append(pending, bytes, next - bytes);
		if (pending->failed)
			return bg_fail_memory(err);
		if (newline) {
			show_line(watch, pending->data, pending->length);
			pending->length = 0;
		}
	}
	return fflush(stdout) ? bg_fail_errno(err, "cannot write the events") : 0;
}

static int watch_events(struct bg_call *call, struct bg_error *err)
{
	struct watch watch = {call->json};
	bg_api_scoped struct bg_api_call request = {
		.method = "GET",
		.path = "/v1/events",
		.receive = receive,
		.context = &watch,
	};
	int rc;

	if (bg_json_bool(call->options, "new") && bg_filter_new(&watch.seen, &seen_options))
		return bg_fail_memory(err);
	rc = bg_api_send(&request, err);
	bg_filter_free(watch.seen);
	bg_buffer_free(&watch.pending);
	return rc == -EPIPE ? bg_fail(err, rc, "bloomgated has stopped; filtering goes on") : rc;
}

const struct bg_command bg_watch_commands[] = {
	{.name = "watch",
	 .operands = "",
	 .summary = "print drops and flags as they happen",
	 .options = "new",
	 .run = watch_events},
	{.name = "top",
	 .operands = "",
	 .summary = "a live view of rates, offenders, lists and filters",
	 .run = bg_top},
	{0},
};
