/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* DNS, TLS and HTTP. The names in a stream depend neither on its cuts nor on earlier packets. */

#include "base/text.h"
#include "datapath/parse/fast_path.h"
#include "fuzz/stream_names.h"

bool fuzz_start(void)
{
	offer_streams("a.example", fuzz_seed_with);
	fuzz_seed_with(0, http_get("a.example", "/")->bytes, http_get("a.example", "/")->length);
	fuzz_seed_with(STREAM_IS_DNS, dns_query("a.example")->bytes,
		       dns_query("a.example")->length);
	return true;
}

static void note_name(const struct bg_message *message, int protocol, void *names)
{
	expect(message->host_length <= BG_NAME_MAX && message->target_length <= BG_BLOCK);
	bg_text_escape(names, (const char *)message->host, message->host_length);
	if (protocol == BG_STREAM_HTTP)
		bg_text_escape(names, (const char *)message->target.bytes, message->target_length);
	bg_buffer_puts(names, "\n");
}

static void expect_same_host(const struct bg_message *message, bg_unused int protocol,
			     void *context)
{
	const struct bg_message *found_fast = context;

	if (message->host_length)
		expect(message->host_length == found_fast->host_length &&
		       !memcmp(message->host, found_fast->host, found_fast->host_length));
}

/* A packet that the fast path clears is never parsed, so the parsers must find no other name in it.
 */
static void check_glance(struct input payload, bool is_dns)
{
	static struct bg_message found_fast, datagram;
	static struct bg_name_query query;
	bg_autofree uint8_t *bytes = copy_of(payload);
	struct bg_view view = {bytes, bytes + payload.size, payload.size};
	struct bg_name_place place = {0};

	if (payload.size < sizeof(uint64_t) || payload.size > BG_BLOCK ||
	    !(is_dns                                   ? bg_fast_find_question(view, &place)
	      : bg_looks_like_hello(bg_word_at(bytes)) ? bg_fast_find_hello(view, &place)
						       : bg_fast_find_request(view, &place)) ||
	    !bg_hash_in_place(view, place, &query, &found_fast, 1))
		return;
	memcpy(datagram.target.bytes, bytes, datagram.target_length = payload.size);
	if (is_dns)
		visit_dns_names(&datagram, expect_same_host, &found_fast);
	else
		visit_names(payload, false, BG_BLOCK, 0, expect_same_host, &found_fast);
}

void fuzz_one(struct input input)
{
	uint8_t options = take_byte(&input);
	bool is_dns = options & STREAM_IS_DNS;
	bg_autobuffer struct bg_buffer whole = {0}, cut = {0};

	check_glance(input, is_dns);
	visit_names(input, is_dns, BG_BLOCK, 0, note_name, &whole);
	visit_names(input, is_dns, 1 + options / 2, input.size, note_name, &cut);
	if (!strcmp(bg_buffer_string(&whole), bg_buffer_string(&cut)))
		return;
	fprintf(stderr, "whole:\n%scut:\n%s", whole.data, cut.data);
	abort();
}
