/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The output of "ipset save": "add bad 192.0.2.0/24 packets 0 bytes 0" */

#include "rule/scan.h"

static struct bg_span next_argument(struct bg_span *line)
{
	struct bg_span word = bg_span_word(line);

	while (bg_span_is(word, "-!") || bg_span_is(word, "-exist") || bg_span_is(word, "-q"))
		word = bg_span_word(line);
	return word;
}

static bool says_nomatch(struct bg_span options)
{
	for (bool quoted = false; !bg_span_is_empty(options); quoted = !quoted) {
		struct bg_span part = bg_span_cut(&options, '"');

		while (!quoted && bg_span_find(part, 'h'))
			if (bg_span_is(bg_span_word(&part), "nomatch"))
				return true;
	}
	return false;
}

static bool read_line(struct bg_scan *scan, struct bg_span line)
{
	struct bg_span command, entry;

	bg_span_take(&line, "ipset ");
	command = next_argument(&line);
	if (bg_span_is_empty(line))
		return false;
	if (!bg_span_is(command, "add") && !bg_span_is(command, "-a"))
		return bg_span_is(command, "create") || bg_span_is(command, "-n") ||
		       bg_span_is(command, "flush") || bg_span_is(command, "swap") ||
		       bg_span_is(command, "destroy");
	next_argument(&line);
	entry = next_argument(&line);
	if (bg_span_find(entry, ','))
		return bg_scan_skip(scan, BG_SKIP_CONDITIONAL,
				    "also names a port, an interface or a second address");
	return bg_scan_addresses(scan, entry, says_nomatch(line));
}

const struct bg_format bg_format_ipset = {.name = "ipset", .read_line = read_line};
