/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* 'local-zone: "a.example." always_null' and 'local-data: "a.example A 0.0.0.0"' */

#include "rule/scan.h"

static bool is_blocking(struct bg_span type)
{
	bool always = bg_span_take(&type, "always_");

	if (!always)
		bg_span_take(&type, "inform_");
	return bg_span_is(type, "nxdomain") || bg_span_is(type, "null") ||
	       bg_span_is(type, "refuse") || bg_span_is(type, "static") ||
	       bg_span_is(type, "redirect") || bg_span_is(type, "deny") ||
	       bg_span_is(type, "nodata");
}

static bool read_zone(struct bg_scan *scan, struct bg_span line)
{
	struct bg_span name = bg_span_unquote(bg_span_word(&line));
	struct bg_span type = bg_span_unquote(bg_span_word(&line));

	if (is_blocking(type))
		return bg_scan_name(scan, name, false);
	if (bg_span_is(type, "always_transparent"))
		return bg_scan_name(scan, name, true);
	return bg_scan_skip(scan, BG_SKIP_NOT_BLOCKING, "this type of zone lets names resolve");
}

static bool read_data(struct bg_scan *scan, struct bg_span line)
{
	struct bg_span record = bg_span_unquote(line), name = bg_span_word(&record), data = record;

	while (!bg_span_is_empty(record))
		data = bg_span_word(&record);
	if (bg_span_length(data) > 1 && bg_is_sink_address(data))
		return bg_scan_name(scan, name, false);
	return bg_scan_skip(scan, BG_SKIP_NOT_BLOCKING, "gives the name a real answer");
}

static bool read_line(struct bg_scan *scan, struct bg_span line)
{
	bool zone;

	if (bg_span_take(&line, "server:")) {
		bg_span_skip_spaces(&line);
		if (bg_span_is_empty(line) || *line.at == '#')
			return true;
	}
	zone = bg_span_take(&line, "local-zone:");
	if (!zone && !bg_span_take(&line, "local-data:"))
		return false;
	line = bg_span_trim(bg_span_cut(&line, '#'));
	return zone ? read_zone(scan, line) : read_data(scan, line);
}

const struct bg_format bg_format_unbound = {.name = "unbound", .read_line = read_line};
