/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* URLs without a scheme, as UT1 lists them. There "192.0.2.1/22" may be a page. */

#include "rule/scan.h"

static bool read_line(struct bg_scan *scan, struct bg_span line)
{
	struct bg_span rest = line, word = bg_span_word(&rest), path = word;
	enum bg_rule_kind family;
	bg_u128 host;

	if (scan->format != &bg_format_urls)
		return bg_span_is_empty(rest) && !bg_span_search(line, "://") &&
		       !bg_span_find(line, ',') && !bg_span_find(line, ';') &&
		       !bg_scan_parse(scan, line) && scan->rule.kind == BG_RULE_URL &&
		       bg_format_plain.read_line(scan, line);
	if (!bg_take_address(&path, &family, &host) || family != BG_RULE_IPV4 ||
	    !bg_span_take(&path, "/") || !bg_span_is_number(path))
		return bg_format_plain.read_line(scan, line);
	scan->rule.exception = false;
	if (!bg_parse_addresses(&scan->rule, word) && !scan->forced) {
		if (scan->rule.range.first == host)
			return bg_scan_take(scan);
		return bg_scan_skip(
			scan, BG_SKIP_AMBIGUOUS,
			"a prefix or a URL? Put http:// in front, or use --format urls");
	}
	return !bg_parse_url(&scan->rule, word, BG_PARSE_RULE) && bg_scan_take(scan);
}

const struct bg_format bg_format_urls = {.name = "urls", .aliases = "ut1", .read_line = read_line};
