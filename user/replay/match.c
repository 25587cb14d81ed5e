/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "replay/match.h"

#include "base/json.h"
#include "base/text.h"
#include "rule/rule.h"

static const char *const kind_names[] = {
	[BG_MATCH_IP] = "ip",     [BG_MATCH_DNS] = "dns",   [BG_MATCH_TLS] = "tls",
	[BG_MATCH_HTTP] = "http", [BG_MATCH_QUIC] = "quic",
};

struct address_text {
	char text[BG_RULE_TEXT_MAX];
};

static struct address_text address_of(const struct bg_event *event, bool destination)
{
	struct bg_address address = destination ? event->destination : event->source;
	struct address_text out;
	struct bg_rule rule;

	rule.kind = event->family == BG_IPV4 ? BG_RULE_IPV4 : BG_RULE_IPV6;
	rule.exception = false;
	rule.range.first = rule.range.last = (bg_u128)address.high << 64 | address.low;
	bg_rule_format(&rule, out.text);
	return out;
}

static void put_key(struct bg_buffer *out, const struct bg_match *match)
{
	const struct bg_event *event = match->event;

	if (event->kind == BG_MATCH_IP)
		bg_buffer_puts(out, address_of(event, event->matched_destination).text);
	else
		bg_text_escape(out, match->key, event->key_length);
}

void bg_match_as_text(struct bg_buffer *out, const struct bg_match *match)
{
	bg_buffer_printf(out, "%llu\t%s\t%s\t", (unsigned long long)match->frame, match->verdict,
			 kind_names[match->event->kind]);
	put_key(out, match);
	bg_buffer_printf(out, "\t%s", match->list);
}

void bg_match_as_json(struct bg_buffer *out, const struct bg_match *match)
{
	const struct bg_event *event = match->event;
	bg_autobuffer struct bg_buffer key = {0};
	bg_autojson json_t *object = NULL;

	put_key(&key, match);
	object = json_pack("{sI ss ss ss ss sf ss ss}", "frame", (json_int_t)match->frame,
			   "verdict", match->verdict, "protocol", kind_names[event->kind], "key",
			   bg_buffer_string(&key), "list", match->list, "time", match->time / 1e6,
			   "source", address_of(event, false).text, "destination",
			   address_of(event, true).text);
	bg_json_append(out, object);
}
