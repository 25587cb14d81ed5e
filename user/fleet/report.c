/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fleet/report.h"

#include <sys/param.h>

enum { HEARTBEATS_MISSED = 3 };

#define NUMBER_MAX (1LL << 60)

void bg_host_report_write(struct bg_buffer *out, const struct bg_host_report *report)
{
	bg_autojson json_t *value = json_pack(
		"{sisIsIsIsIsbsosI}", "format", BG_FLEET_FORMAT, "time", (json_int_t)report->time,
		"revision", (json_int_t)report->revision, "delay", (json_int_t)report->delay_ms,
		"heartbeat", (json_int_t)report->heartbeat_ms, "failing", report->failing, "error",
		bg_json_text(report->error), "error_at", (json_int_t)report->error_at);

	bg_json_append(out, value);
}

static int64_t read_number(const json_t *value, const char *key)
{
	return MIN(MAX(bg_json_integer(value, key), 0), NUMBER_MAX);
}

void bg_host_report_read(struct bg_host_report *report, struct bg_span text)
{
	bg_autojson json_t *value = json_loadb(text.at, bg_span_length(text), 0, NULL);
	bg_autojson json_t *error = bg_json_text(bg_json_string(value, "error"));

	if (bg_json_integer(value, "format") != BG_FLEET_FORMAT) {
		*report = (struct bg_host_report){.failing = true,
						  .error = "its report cannot be read"};
		return;
	}
	*report = (struct bg_host_report){.time = read_number(value, "time"),
					  .revision = read_number(value, "revision"),
					  .delay_ms = read_number(value, "delay"),
					  .heartbeat_ms = read_number(value, "heartbeat"),
					  .failing = bg_json_bool(value, "failing"),
					  .error_at = read_number(value, "error_at")};
	bg_copy_string(report->error, json_string_value(error) ?: "");
}

json_t *bg_host_report_describe(const struct bg_host_report *report, const char *host,
				const struct bg_manifest *newest, int64_t now)
{
	uint64_t behind = newest->revision - MIN(report->revision, newest->revision);
	int64_t silence = MAX(now - report->time, 0);
	/* For a host that is behind, the newest revision's age is the least that it lags. */
	int64_t lag = behind ? MAX(now - newest->time, 0) : report->delay_ms;
	const char *state =
		report->heartbeat_ms && silence > HEARTBEATS_MISSED * report->heartbeat_ms
			? "silent"
		: report->failing ? "failing"
		: behind          ? "behind"
				  : "ok";

	return json_pack("{sosssIsIsfsIsbss?sI}", "host", json_string(bg_quote_string(host).text),
			 "state", state, "revision", (json_int_t)report->revision, "behind",
			 (json_int_t)behind, "lag_seconds", lag / 1e3, "reported_at",
			 (json_int_t)(report->time / 1000), "failing", report->failing,
			 "last_error", report->error[0] ? report->error : NULL, "last_error_at",
			 (json_int_t)(report->error_at / 1000));
}
