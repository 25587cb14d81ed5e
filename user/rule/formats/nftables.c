/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The elements of named sets. An address in a rule has that rule's conditions, and is left. */

#include "rule/scan.h"

enum { ANNOUNCING_LINES = 20 };

struct nftables {
	size_t depth;
	bool in_elements;
};

/* Where a statement or an element stops, or NULL if that is not in the text. */
static const char *find_stop(struct bg_span text, bool in_elements)
{
	for (const char *at = text.at; at < text.end; at++) {
		if (*at == '"')
			at = memchr(at + 1, '"', text.end - at - 1);
		if (!at || *at == '\n' || *at == '#' || *at == '{' || *at == '}' ||
		    *at == (in_elements ? ',' : ';'))
			return at;
	}
	return NULL;
}

static bool opens_elements(struct bg_span statement)
{
	struct bg_span first;

	if (bg_span_take(&statement, "nft "))
		bg_span_take(&statement, "'");
	first = bg_span_word(&statement);
	if (bg_span_is(first, "add") || bg_span_is(first, "create"))
		return bg_span_is(bg_span_word(&statement), "element");
	return bg_span_starts(first, "elements") || bg_span_is(first, "define");
}

static void read_element(struct bg_scan *scan, struct bg_span element)
{
	struct bg_span rest = element, entry = bg_span_word(&rest);

	scan->line = element;
	if (bg_span_take(&rest, "- ")) {
		entry.end = bg_span_word(&rest).end;
	}
	rest = bg_span_cut(&rest, '"');
	if (bg_span_starts(rest, ".") || bg_span_find(rest, ':'))
		bg_scan_skip(scan, BG_SKIP_CONDITIONAL, "is part of a concatenation or a map");
	else
		bg_scan_addresses(scan, entry, false);
}

static void read_piece(struct bg_scan *scan, struct bg_span piece, char stop)
{
	struct nftables *state = scan->state;

	if (state->in_elements && !bg_span_is_empty(piece))
		read_element(scan, piece);
	if (stop == '{') {
		state->in_elements = opens_elements(piece);
		state->depth++;
	} else if (stop == '}') {
		if (!state->depth--)
			bg_scan_fail(scan, -EBADMSG, "this } closes nothing");
		state->in_elements = false;
	}
}

static void read_bytes(struct bg_scan *scan, struct bg_span *text, bool at_end)
{
	struct nftables *state = scan->state;

	while (!scan->result && !bg_span_is_empty(*text)) {
		const char *stop = find_stop(*text, state->in_elements);
		const char *end =
			stop && *stop == '#' ? memchr(stop, '\n', text->end - stop) : stop;

		if (!end && !at_end)
			return;
		if (!stop && bg_span_find(*text, '"'))
			bg_scan_fail(scan, -EBADMSG, "a quote is never closed");
		read_piece(scan, bg_line_trim((struct bg_span){text->at, stop ?: text->end}),
			   stop ? *stop : '\n');
		scan->line_number += end && *end == '\n';
		text->at = end ? end + 1 : text->end;
	}
	if (at_end && state->depth)
		bg_scan_fail(scan, -EBADMSG, "the text is cut off: a { is never closed");
}

static bool announced(struct bg_span sample)
{
	struct bg_span line;

	for (int i = 0; i < ANNOUNCING_LINES && bg_sample_next(&sample, &line); i++)
		if (bg_span_find(line, '{') &&
		    (bg_span_starts(line, "table ") || bg_span_starts(line, "set ") ||
		     opens_elements(line)))
			return true;
	return false;
}

const struct bg_format bg_format_nftables = {
	.name = "nftables",
	.aliases = "nft",
	.announced = announced,
	.state_size = sizeof(struct nftables),
	.read_bytes = read_bytes,
};
