/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `pause` and `resume`. The kernel ends a pause by itself. */

#include "base/clock.h"
#include "base/log.h"
#include "daemon/core/clock.h"
#include "daemon/core/metrics.h"
#include "daemon/core/status.h"
#include "http/http.h"

static int64_t milliseconds_left(const struct bg_daemon *daemon)
{
	int64_t left = (int64_t)bg_daemon_control(daemon)->paused_until - bg_boot_ms();

	return left > 0 ? left : 0;
}

static void tell_kernel(struct bg_daemon *daemon, int64_t until)
{
	__atomic_store_n(&bg_daemon_control(daemon)->paused_until,
			 until > bg_steady_ms() ? bg_steady_to_boot(until) : 0, __ATOMIC_RELEASE);
}

static int set_pause(struct bg_request *request, int64_t milliseconds, struct bg_error *err)
{
	struct bg_daemon *daemon = request->daemon;
	int64_t until = bg_steady_ms() + milliseconds;
	bg_autojson json_t *record = milliseconds ? json_integer(until) : NULL;

	/* It is the way out of a lock-out, so a full disk must not stand in its way. */
	if (bg_catalog_put(daemon->catalog, "daemon", "pause", record, err))
		bg_log("a restart will not remember this: %s", err->message);
	tell_kernel(daemon, until);
	bg_log("%s%s", milliseconds ? "paused for " : "resumed",
	       milliseconds ? bg_format_duration(milliseconds).text : "");
	return bg_reply_json(request, json_pack("{sI}", "paused_seconds",
						(json_int_t)(milliseconds + 999) / 1000));
}

static int pause_dropping(struct bg_request *request, struct bg_error *err)
{
	int64_t milliseconds = 0;
	int rc = bg_option_duration(request, "for", &milliseconds, err);

	if (!rc && !milliseconds)
		rc = bg_fail(err, -EINVAL, "a pause needs a length, such as for=5m");
	return rc ?: set_pause(request, milliseconds, err);
}

static int resume_dropping(struct bg_request *request, struct bg_error *err)
{
	return set_pause(request, 0, err);
}

static int start(struct bg_daemon *daemon, struct bg_error *err)
{
	bg_autojson json_t *record = NULL;

	if (bg_catalog_get(daemon->catalog, "daemon", "pause", &record, err))
		bg_log("any pause has ended: %s", err->message);
	tell_kernel(daemon, json_integer_value(record));
	return 0;
}

/* Spares listed packets the look at the clock. */
static void tick(struct bg_daemon *daemon)
{
	if (bg_daemon_control(daemon)->paused_until && !milliseconds_left(daemon)) {
		tell_kernel(daemon, 0);
		bg_log("the pause has ended");
	}
}

static void describe(struct bg_daemon *daemon, json_t *status)
{
	int64_t seconds = (milliseconds_left(daemon) + 999) / 1000;

	json_object_set_new(status, "paused_seconds", json_integer(seconds));
	if (seconds)
		bg_status_attention(status, "paused: nothing is dropped for another %s",
				    bg_format_duration(1000 * seconds).text);
}

static void measure(bg_unused struct bg_daemon *daemon, const json_t *status,
		    struct bg_metrics *metrics)
{
	static const struct bg_metric paused = {"paused", BG_GAUGE, "1 while dropping is paused."};

	bg_measure(metrics, &paused, bg_json_integer(status, "paused_seconds") > 0);
}

static const struct bg_route routes[] = {
	{EVHTTP_REQ_POST, "/v1/pause", BG_ACCESS_ROOT, pause_dropping, "for"},
	{EVHTTP_REQ_POST, "/v1/resume", BG_ACCESS_ROOT, resume_dropping},
	{0},
};

const struct bg_module bg_pause_module = {routes, .start = start, .tick = tick,
					  .describe = describe, .measure = measure};
