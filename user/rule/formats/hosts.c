/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* "0.0.0.0 a.example b.example # note" */

#include "rule/scan.h"

struct hosts {
	/* The one address that all names lead to, such as a server with a block page. */
	bool has_block_page;
	bg_u128 block_page;
};

static bool is_local_name(struct bg_span name)
{
	return bg_span_is(name, "localhost") || bg_span_is(name, "localhost.localdomain") ||
	       bg_span_is(name, "local") || bg_span_is(name, "broadcasthost") ||
	       ((bg_span_starts(name, "ip6-") || bg_span_starts(name, "localhost")) &&
		(!bg_span_find(name, '.') || bg_span_search(name, ".localdomain")));
}

static bool parse_answer(struct bg_span word, bg_u128 *address)
{
	enum bg_rule_kind family;

	return bg_take_address(&word, &family, address) &&
	       (bg_span_is_empty(word) || *word.at == '%');
}

static bool find_block_page(struct bg_span sample, bg_u128 *page)
{
	size_t matching = 0, others = 0;
	struct bg_span line;
	struct bg_rule name;
	bg_u128 address;

	while (others < 30 && matching < 100 && bg_sample_next(&sample, &line)) {
		struct bg_span answer = bg_span_word(&line), word = bg_span_word(&line);

		if (is_local_name(word))
			continue;
		if (bg_is_sink_address(answer) || !parse_answer(answer, &address) ||
		    !bg_span_find(word, '.') || bg_parse_name(&name, word, BG_PARSE_RULE))
			others++;
		else if (matching++ && address != *page)
			return false;
		else
			*page = address;
	}
	return matching > others;
}

static bool announced(struct bg_span sample)
{
	bg_u128 page = 0;

	return find_block_page(sample, &page);
}

static void begin(struct bg_scan *scan, struct bg_span sample)
{
	struct hosts *hosts = scan->state;

	hosts->has_block_page = find_block_page(sample, &hosts->block_page);
}

static bool blocks(const struct bg_scan *scan, bg_u128 address)
{
	const struct hosts *hosts = scan->state;

	return scan->format == &bg_format_hosts &&
	       (scan->forced || (hosts->has_block_page && hosts->block_page == address));
}

static const char *parse_name(struct bg_scan *scan, struct bg_span word)
{
	const char *cause;

	bg_span_take(&word, "*.");
	cause = bg_parse_name(&scan->rule, word, BG_PARSE_RULE);
	scan->rule.exception = false;
	if (cause && bg_span_find(word, '[') && !bg_scan_parse(scan, word) &&
	    scan->rule.kind == BG_RULE_DOMAIN)
		return NULL;
	/* Here a name stands for itself, but a rule for one word would take a top-level domain. */
	if (!cause && !memchr(scan->rule.text, '.', scan->rule.length))
		return "a single word is not a domain";
	return cause;
}

/* One bad word voids the line, for the others may be the rest of a sentence. */
static bool read_names(struct bg_scan *scan, struct bg_span names)
{
	size_t count = 0;

	for (struct bg_span rest = names; !bg_span_is_empty(rest); count++) {
		const char *cause = parse_name(scan, bg_span_word(&rest));

		if (cause)
			return bg_scan_skip(scan, BG_SKIP_INVALID, cause);
	}
	if (count == 1)
		return bg_scan_take(scan);
	while (!bg_span_is_empty(names))
		if (!parse_name(scan, bg_span_word(&names)))
			bg_scan_take(scan);
	return true;
}

static bool read_line(struct bg_scan *scan, struct bg_span line)
{
	struct bg_span answer = bg_span_word(&line), names, rest, first;
	bool sink = bg_is_sink_address(answer);
	bg_u128 address = 0;

	names = bg_span_cut(&line, '#');
	rest = names = bg_span_trim(bg_span_cut(&names, ';'));
	if (bg_span_is_empty(names) || (!sink && !parse_answer(answer, &address)))
		return false;
	first = bg_span_word(&rest);
	if (is_local_name(first) || (sink && bg_is_sink_address(first)))
		return bg_scan_skip(scan, BG_SKIP_LOCAL, "every hosts file has this line");
	/* A range such as "0.0.0.0 - 0.255.255.255", or a prefix in columns. */
	if (bg_span_is(first, "-") || bg_span_is_number(first) ||
	    (bg_is_digit(*first.at) && !bg_span_is_empty(rest) && parse_answer(first, &address)))
		return false;
	if (sink || blocks(scan, address))
		return read_names(scan, names);
	if (!parse_name(scan, first))
		scan->cause = "is the address meant, or the name? --format hosts takes the name";
	return false;
}

const struct bg_format bg_format_hosts = {
	.name = "hosts",
	.announced = announced,
	.begin = begin,
	.state_size = sizeof(struct hosts),
	.read_line = read_line,
};
