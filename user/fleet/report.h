/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What a host says of itself. Reports are not signed: they are shown, and never acted on. */

#include "fleet/manifest.h"

struct bg_host_report {
	/* This and `error_at` are in milliseconds since 1970. */
	int64_t time;
	uint64_t revision;
	/* From the publishing of that revision to its enforcement, by the two hosts' clocks. */
	int64_t delay_ms;
	int64_t heartbeat_ms;
	/* Whether the last error still stands. */
	bool failing;
	char error[400];
	int64_t error_at;
};

void bg_host_report_write(struct bg_buffer *out, const struct bg_host_report *report);
/* Anything at all gives a report, whose error is printable ASCII. */
void bg_host_report_read(struct bg_host_report *report, struct bg_span text);

/* The host's row in `bloomgate fleet`. */
json_t *bg_host_report_describe(const struct bg_host_report *report, const char *host,
				const struct bg_manifest *newest, int64_t now);
