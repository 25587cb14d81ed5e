/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* "address=/a.example/0.0.0.0", "server=/a.example/" and "local=/a.example/" */

#include "rule/scan.h"

static bool read_line(struct bg_scan *scan, struct bg_span line)
{
	bool answers = bg_span_take(&line, "address"), exception;
	struct bg_span names, target;

	if (!answers && !bg_span_take(&line, "server") && !bg_span_take(&line, "local"))
		return false;
	bg_span_skip_spaces(&line);
	if (!bg_span_take(&line, "="))
		return false;
	bg_span_skip_spaces(&line);
	names = bg_span_unquote(bg_span_word(&line));
	if (!bg_span_take(&names, "/"))
		return bg_scan_skip(scan, BG_SKIP_NOT_BLOCKING, "names no domain");
	target = (struct bg_span){memrchr(names.at, '/', bg_span_length(names)), names.end};
	if (!target.at)
		return bg_scan_skip(scan, BG_SKIP_INVALID, "a / must follow the name");
	names.end = target.at++;
	/* "#" is the null address to address=, but the usual resolvers to server=. */
	exception = !answers && bg_span_is(target, "#");
	if (!answers && !exception && !bg_span_is_empty(target))
		return bg_scan_skip(scan, BG_SKIP_NOT_BLOCKING, "forwards the name to a resolver");
	do
		bg_scan_name(scan, bg_span_cut(&names, '/'), exception);
	while (!bg_span_is_empty(names));
	return true;
}

const struct bg_format bg_format_dnsmasq = {.name = "dnsmasq", .read_line = read_line};
