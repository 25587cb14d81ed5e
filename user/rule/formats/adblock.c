/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Adblock Plus and AdGuard. Only what holds for every client and every request is taken. */

#include "rule/scan.h"

static bool skip_pattern(struct bg_scan *scan)
{
	return bg_scan_skip(scan, BG_SKIP_PATTERN, "matches part of a name or URL");
}

/* "##", "#@#", "#?#", "#$#", "#%#" and their mixtures, or "$$". */
static bool is_cosmetic(struct bg_span line)
{
	const char *at = bg_span_find(line, '#');

	if (!at)
		return bg_span_find(line, '$') && bg_span_search(line, "$$");
	if (at > line.at && bg_is_space(at[-1]))
		return false;
	for (at++; at < line.end && strchr("@?$%", *at);)
		at++;
	return at + 1 < line.end && *at == '#' && at[1] != ' ' &&
	       !bg_span_starts((struct bg_span){at, line.end}, "###");
}

static bool is_unconditional(struct bg_span modifiers)
{
	while (!bg_span_is_empty(modifiers)) {
		struct bg_span modifier = bg_span_trim(bg_span_cut(&modifiers, ','));

		if (!bg_span_is(modifier, "important") && !bg_span_is(modifier, "all"))
			return false;
	}
	return true;
}

static bool read_host(struct bg_scan *scan, struct bg_span host, bool exception, bool exact,
		      bool closed)
{
	const char *cause;

	if (bg_span_is_empty(host) || *host.at == '.' || *host.at == '-')
		return skip_pattern(scan);
	if (bg_span_find(host, ':') && host.end[-1] != ']' && bg_parse_addresses(&scan->rule, host))
		return bg_scan_skip(scan, BG_SKIP_CONDITIONAL, "applies to one port");
	cause = bg_scan_parse(scan, host);
	if (!closed && (cause || host.end[-1] == '.' || !bg_span_find(host, '.')))
		return skip_pattern(scan);
	if (cause && *host.at == '[')
		cause = bg_parse_url(&scan->rule, host, BG_PARSE_RULE);
	if (cause)
		return bg_scan_skip(scan, BG_SKIP_INVALID, cause);
	if (exact && scan->rule.kind == BG_RULE_DOMAIN) {
		scan->rule.kind = BG_RULE_URL;
		memcpy(scan->rule.text + scan->rule.length++, "/", 2);
	}
	scan->rule.exception = exception;
	return bg_scan_take(scan);
}

/* What follows "||", or else "|" or "://", which leave subdomains out. */
static bool read_anchored(struct bg_scan *scan, struct bg_span text, bool exception, bool exact)
{
	bool at_end = bg_span_take_last(&text, '|'), closed = bg_span_take_last(&text, '^');
	bool has_scheme = bg_span_take(&text, "http://") || bg_span_take(&text, "https://");
	const char *slash = bg_span_find(text, '/'), *cause;

	if (bg_span_find(text, '*') || bg_span_find(text, '^') || bg_span_find(text, '|') ||
	    (at_end && (slash || has_scheme)))
		return skip_pattern(scan);
	if (!slash || slash == text.end - 1) {
		text.end = slash ?: text.end;
		return read_host(scan, text, exception, exact, closed || at_end || slash);
	}
	scan->rule.exception = exception;
	if (!bg_parse_addresses(&scan->rule, text) && closed)
		return skip_pattern(scan);
	cause = bg_parse_url(&scan->rule, text, BG_PARSE_RULE);
	return cause ? bg_scan_skip(scan, BG_SKIP_INVALID, cause) : bg_scan_take(scan);
}

/* Unanchored text is a pattern, unless it is a whole entry as DNS blockers read it. */
static bool read_bare(struct bg_scan *scan, struct bg_span text, bool exception)
{
	struct bg_span name = text;

	bg_span_take_last(&text, '^');
	bg_span_take(&name, "*.");
	if (bg_span_is_empty(text) || strchr("./-_", *text.at) || strchr(".-_", text.end[-1]) ||
	    bg_span_find(name, '*') || bg_span_find(text, '^') || bg_span_find(text, '|') ||
	    bg_scan_parse_dotted(scan, text))
		return skip_pattern(scan);
	scan->rule.exception = exception;
	return bg_scan_take(scan);
}

static bool has_adblock_marks(struct bg_span word)
{
	bg_span_take(&word, "@@");
	return bg_span_starts(word, "|") || bg_span_starts(word, "://") ||
	       (bg_span_take_last(&word, '^') && !bg_span_find(word, ',')) ||
	       bg_span_search(word, "^$");
}

static bool read_line(struct bg_scan *scan, struct bg_span line)
{
	struct bg_span rest = line, modifiers = bg_span_word(&rest), text;
	bool exception;

	if (*line.at != '!' && *line.at != '|' && !bg_span_search(modifiers, "://") &&
	    is_cosmetic(modifiers))
		return bg_scan_skip(scan, BG_SKIP_COSMETIC, "changes how a browser shows a page");
	if (bg_line_is_comment(line) || bg_span_starts(line, "[adblock"))
		return true;
	if (!bg_span_is_empty(rest) && !bg_line_is_comment(rest)) {
		if (!has_adblock_marks(modifiers) && !bg_span_find(modifiers, '$'))
			return false;
		modifiers = line;
	}
	if (scan->format != &bg_format_adblock && !has_adblock_marks(modifiers))
		return false;
	exception = bg_span_take(&modifiers, "@@");
	if (bg_span_starts(modifiers, "/") &&
	    (modifiers.end[-1] == '/' || bg_span_search(modifiers, "/$")))
		return bg_scan_skip(scan, BG_SKIP_REGEX, "only whole names and paths are matched");
	text = bg_span_cut(&modifiers, '$');
	if (!is_unconditional(modifiers))
		return bg_scan_skip(scan, BG_SKIP_CONDITIONAL,
				    "has a modifier other than $important or $all");
	if (bg_span_take(&text, "||"))
		return read_anchored(scan, text, exception, false);
	if (bg_span_take(&text, "|") || bg_span_take(&text, "://"))
		return read_anchored(scan, text, exception, true);
	return read_bare(scan, text, exception);
}

static bool announced(struct bg_span sample)
{
	struct bg_span start = bg_line_trim(sample);

	return bg_span_starts(start, "[adblock") ||
	       (bg_span_starts(start, "!") && bg_span_search(sample, "\n||"));
}

const struct bg_format bg_format_adblock = {
	.name = "adblock",
	.aliases = "adguard easylist abp",
	.announced = announced,
	.read_line = read_line,
};
