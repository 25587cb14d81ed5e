/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* One entry a line, of any kind: FireHOL, DROP, ipsum, domain, wildcard, Squid and URL lists. */

#include "rule/scan.h"

static bool decline(struct bg_scan *scan, const char *cause)
{
	scan->cause = scan->cause ?: cause;
	return false;
}

/* In a URL, # and ; start a comment only after a space. "a.example##.ad" is no comment. */
static struct bg_span without_comment(struct bg_span line, bool is_prefix)
{
	bool in_url = false;

	for (const char *at = line.at + 1; at < line.end; at++) {
		bool spaced = bg_is_space(at[-1]);
		char next = at + 1 < line.end ? at[1] : ' ';

		in_url |= (*at == '/' || *at == '?') && !is_prefix;
		if (spaced ? *at == '#' || *at == ';' || *at == '!' || (*at == '/' && next == '/')
			   : !in_url && (*at == ';' || (*at == '#' && !strchr("#@?$%", next))))
			return bg_line_trim((struct bg_span){line.at, at});
	}
	return line;
}

static struct bg_span next_item(struct bg_span *text)
{
	struct bg_span item = {text->at, text->at};

	while (item.end < text->end && *item.end != ',' && !bg_is_space(*item.end))
		item.end++;
	for (text->at = item.end; text->at < text->end; text->at++)
		if (*text->at != ',' && !bg_is_space(*text->at))
			break;
	return bg_span_unquote(item);
}

/* All are addresses or all are names, since an address beside a name is a line of a hosts file. */
static bool read_several(struct bg_scan *scan, struct bg_span line)
{
	size_t count = 0, addresses = 0;

	for (struct bg_span rest = line; !bg_span_is_empty(rest); count++) {
		if (bg_scan_parse_dotted(scan, next_item(&rest)))
			return false;
		addresses += bg_rule_is_address(&scan->rule);
	}
	if (addresses && addresses < count)
		return false;
	if (addresses == 2 && !bg_span_find(line, ',') && !bg_span_find(line, '/'))
		return bg_scan_skip(
			scan, BG_SKIP_AMBIGUOUS,
			"two addresses or a range? Put a comma or a hyphen between them");
	while (!bg_span_is_empty(line))
		if (!bg_scan_parse(scan, next_item(&line)))
			bg_scan_take(scan);
	return true;
}

/* "192.0.2.0 255.255.255.0" */
static bool parse_with_netmask(struct bg_scan *scan, struct bg_span address, struct bg_span mask)
{
	char prefix[40];

	if (!bg_span_starts(mask, "255.") || bg_span_length(address) + bg_span_length(mask) > 32)
		return false;
	snprintf(prefix, sizeof(prefix), "%.*s/%.*s", (int)bg_span_length(address), address.at,
		 (int)bg_span_length(mask), mask.at);
	return !bg_parse_addresses(&scan->rule, bg_span_of(prefix));
}

/* An entry and then a count, or an address and then a remark that names no other entry. */
static bool read_columns(struct bg_scan *scan, struct bg_span line)
{
	struct bg_span rest = line, first = bg_span_word(&rest), after = rest;
	struct bg_span second = bg_span_word(&after);
	const char *cause;

	if (bg_span_is_number(rest) && !bg_scan_parse_dotted(scan, first))
		return bg_scan_take(scan);
	if (parse_with_netmask(scan, first, rest))
		return bg_scan_take(scan);
	cause = bg_parse_addresses(&scan->rule, first);
	if (cause && cause != bg_not_an_address)
		return decline(scan, cause);
	if (cause || bg_is_sink_address(first))
		return read_several(scan, line) || decline(scan, "not an address, name or URL");
	if (bg_is_letter(bg_span_peek(second)) || bg_span_starts(second, "(") ||
	    bg_span_starts(second, "20"))
		if (!bg_span_find(second, '.') && !bg_span_search(second, "::"))
			return bg_scan_take(scan);
	return read_several(scan, line);
}

static bool take_entry(struct bg_scan *scan, struct bg_span text, bool exception)
{
	if (scan->rule.kind == BG_RULE_DOMAIN && *text.at != '.' && *text.at != '*' &&
	    !memchr(scan->rule.text, '.', scan->rule.length)) {
		scan->words++;
		scan->capitalised_word |= *text.at != bg_lower(*text.at);
	}
	scan->rule.exception = exception;
	return bg_scan_take(scan);
}

/* A path takes any byte, so a URL that parses may still have swallowed the rest of its line. */
static bool has_separator(struct bg_span line)
{
	return bg_span_find(line, ' ') || bg_span_find(line, '\t') ||
	       (!bg_span_starts(line, "http://") && !bg_span_starts(line, "https://") &&
		(bg_span_find(line, ',') || bg_span_find(line, ';') || bg_span_find(line, '#')));
}

static bool read_url_line(struct bg_scan *scan, struct bg_span line, bool exception)
{
	struct bg_span rest = line, url = bg_span_word(&rest);

	if (!bg_span_is_empty(rest) && (!bg_span_search(url, "://") || bg_span_search(rest, "://")))
		return read_columns(scan, line);
	/* URLs are published with spaces in their paths, but not with tabs. */
	url = bg_span_cut(&line, '\t');
	return !bg_scan_parse(scan, url) && take_entry(scan, url, exception);
}

static bool starts_with_prefix(struct bg_scan *scan, struct bg_span line)
{
	const char *end = line.at;

	while (end < line.end && !bg_is_space(*end) && *end != ',' && *end != ';' && *end != '#')
		end++;
	return bg_parse_addresses(&scan->rule, (struct bg_span){line.at, end}) != bg_not_an_address;
}

static bool read_untidy(struct bg_scan *scan, struct bg_span line, bool exception)
{
	bool prefix = starts_with_prefix(scan, line);
	const char *cause;

	line = without_comment(line, prefix);
	if (prefix || !bg_span_find(line, '/') || *line.at == '"' || *line.at == '\'')
		while (bg_span_take_last(&line, ','))
			line = bg_span_trim(line);
	line = bg_span_unquote(line);
	cause = bg_scan_parse(scan, line);
	if (!cause && scan->rule.kind != BG_RULE_URL)
		return take_entry(scan, line, exception);
	if (!cause && !prefix)
		return read_url_line(scan, line, exception);
	if (!exception &&
	    (bg_span_find(line, ' ') || bg_span_find(line, '\t') || bg_span_find(line, ',')) &&
	    read_columns(scan, line))
		return true;
	return decline(scan, cause ?: bg_not_an_address);
}

/* The commonest lines: an address, and perhaps a comment or a count. */
static bool read_address(struct bg_scan *scan, struct bg_span line)
{
	struct bg_span first;

	scan->rule.exception = false;
	if (!bg_parse_addresses(&scan->rule, line))
		return bg_scan_take(scan);
	first = bg_span_word(&line);
	return (bg_line_is_comment(line) || bg_span_is_number(line)) &&
	       !bg_parse_addresses(&scan->rule, first) && bg_scan_take(scan);
}

static bool read_line(struct bg_scan *scan, struct bg_span line)
{
	bool exception;

	if (bg_is_digit(*line.at) && read_address(scan, line))
		return true;
	exception = bg_span_take(&line, "@@");
	if (bg_span_is_empty(line))
		return false;
	if (!bg_scan_parse(scan, line) && (scan->rule.kind != BG_RULE_URL || !has_separator(line)))
		return take_entry(scan, line, exception);
	return read_untidy(scan, line, exception);
}

const struct bg_format bg_format_plain = {
	.name = "plain",
	.aliases = "netset firehol drop spamhaus ipsum domains wildcard squid",
	.read_line = read_line,
};
