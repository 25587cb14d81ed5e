/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Logs events while the configuration asks for it, at a rate that cannot fill a disk. */

#include <inttypes.h>

#include "base/log.h"
#include "config/config.h"
#include "daemon/events/events.h"
#include "event/event.h"

static bool logging;
static int64_t lines_left;

static void log_event(struct bg_listener *listener, const struct bg_told_event *event)
{
	bg_autobuffer struct bg_buffer line = {0};

	if (lines_left <= 0) {
		bg_events_leave_out(listener, BG_LOSS_LOG_RATE);
		return;
	}
	lines_left--;
	bg_event_append_fields(&line, event->json, ' ');
	bg_log("%s", bg_buffer_string(&line));
}

static struct bg_listener logger = {log_event};

static void tick(struct bg_daemon *daemon)
{
	lines_left = bg_json_number(bg_config_section(daemon->config, "events"), "log_rate");
	if (logger.left_out)
		bg_log("events left out of the log: %" PRIu64, logger.left_out);
	logger.left_out = 0;
}

static void reload(struct bg_daemon *daemon)
{
	bool wanted = bg_json_bool(bg_config_section(daemon->config, "events"), "log");

	if (wanted && !logging)
		bg_events_listen(daemon, &logger);
	else if (logging && !wanted)
		bg_events_leave(daemon, &logger);
	logging = wanted;
	tick(daemon);
}

static int start(struct bg_daemon *daemon, bg_unused struct bg_error *err)
{
	reload(daemon);
	return 0;
}

const struct bg_module bg_event_log_module = {.start = start, .reload = reload, .tick = tick};
