/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* PeerGuardian's "Name:192.0.2.5-192.0.2.9", and ipfilter.dat's "first - last , level , name". */

#include "rule/scan.h"

enum { HIGHEST_BLOCKED_LEVEL = 127 };

static bool parse_range(struct bg_scan *scan, struct bg_span text)
{
	scan->rule.exception = false;
	return bg_span_find(text, '-') && !bg_parse_addresses(&scan->rule, bg_span_trim(text));
}

static bool read_ipfilter(struct bg_scan *scan, struct bg_span line)
{
	struct bg_span range = bg_span_cut(&line, ','),
		       level = bg_span_trim(bg_span_cut(&line, ','));
	unsigned int value = 0;

	if (!bg_span_is_number(level) || bg_span_length(level) > 3 || !parse_range(scan, range))
		return false;
	for (; level.at < level.end; level.at++)
		value = value * 10 + (*level.at - '0');
	if (value > HIGHEST_BLOCKED_LEVEL)
		return bg_scan_skip(scan, BG_SKIP_NOT_BLOCKING,
				    "a level over 127 allows the range");
	return bg_scan_take(scan);
}

static bool read_line(struct bg_scan *scan, struct bg_span line)
{
	const char *colon;

	if (bg_is_digit(*line.at) && read_ipfilter(scan, line))
		return true;
	colon = memrchr(line.at, ':', bg_span_length(line));
	return colon && !bg_span_search(line, " # ") &&
	       parse_range(scan, (struct bg_span){colon + 1, line.end}) && bg_scan_take(scan);
}

const struct bg_format bg_format_p2p = {
	.name = "p2p",
	.aliases = "ipfilter peerguardian",
	.read_line = read_line,
};
