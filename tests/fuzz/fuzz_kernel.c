/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * The real programs in the kernel. A frame gets exactly one verdict on every hook. A stream,
 * however it is cut, is dropped just when the host's parsers find a listed name in it.
 */

#include "fuzz/frames.h"
#include "fuzz/stream_names.h"
#include "support/wire.h"

#define LISTED "listed.example"

enum { AS_FRAME = 2, SWAP_SEGMENTS = 4, SIZE_SHIFT = 3, ETHERNET_MIN = 60, FRAME_SIZE_MAX = 3000 };

static struct rig *rig;

static void seed_frame(uint8_t options, const void *bytes, size_t size)
{
	if (!(options & FRAME_IS_RAW_IP))
		fuzz_seed_with(AS_FRAME, bytes, size);
}

static void seed_stream(uint8_t options, const void *bytes, size_t size)
{
	fuzz_seed_with(options | 20 << SIZE_SHIFT, bytes, size);
	fuzz_seed_with(options | SWAP_SEGMENTS | 3 << SIZE_SHIFT, bytes, size);
}

bool fuzz_start(void)
{
	void *state;

	if (geteuid())
		return false;
	expect(!wire_setup(&state));
	rig = wire_drop(&state, LISTED " 203.0.113.0/24 2001:db8:bad::/48");
	offer_frames(LISTED, seed_frame);
	offer_streams("www." LISTED, seed_stream);
	return true;
}

static void run_frame(struct input input)
{
	static struct frame frame;

	input = take_bytes(&input, FRAME_SIZE_MAX);
	memset(frame.bytes, 0, ETHERNET_MIN);
	memcpy(frame.bytes, input.bytes, input.size);
	frame.length = input.size < ETHERNET_MIN ? ETHERNET_MIN : input.size;
	for (int hook = 0; hook < BG_HOOKS; hook++) {
		enum bg_action verdict = rig_run(rig, hook, &frame);

		expect(rig->output.length <= frame.length);
		expect(verdict == BG_DROP || !memcmp(rig->output.bytes, frame.bytes, frame.length));
	}
}

struct findings {
	bool listed;
	size_t hellos;
};

static void note_name(const struct bg_message *message, int protocol, void *context)
{
	struct findings *found = context;
	const char *end = (const char *)message->host + message->host_length;
	const ssize_t length = strlen(LISTED), before = message->host_length - length;

	if (before >= 0 && !strncasecmp(end - length, LISTED, length) &&
	    (!before || end[-length - 1] == '.'))
		found->listed = true;
	found->hellos += protocol == BG_STREAM_TLS;
}

static bool is_dropped(struct input stream, bool is_dns, size_t size, bool swap)
{
	struct flow flow = flow_new(rig, is_dns ? BG_DNS_PORT : 8080);
	size_t count = (stream.size + size - 1) / size;
	static uint32_t connections;
	bool dropped = false;

	/*
	 * Each connection replaces the last on its ports, as these never end and would fill the
	 * flow table. Between two DNS ports, questions and answers are both read.
	 */
	flow.spec.source_port = is_dns ? BG_DNS_PORT : 40000;
	flow.origin = ++connections * 0x9e3779b1U;
	flow_send(&flow, TCP_SYN, 0, "", 0);
	for (size_t i = 0; i < count; i++) {
		size_t at = size * (swap && (i ^ 1) < count ? i ^ 1 : i);

		dropped |= flow_send(&flow, TCP_ACK, at, stream.bytes + at,
				     bg_min(size, stream.size - at)) == BG_DROP;
	}
	return dropped;
}

void fuzz_one(struct input input)
{
	uint8_t options = take_byte(&input);
	bool is_dns = options & STREAM_IS_DNS, followed, dropped;
	struct findings found = {0};
	size_t step = options >> SIZE_SHIFT;

	if (options & AS_FRAME) {
		run_frame(input);
		return;
	}
	input = take_bytes(&input, FRAME_SIZE_MAX);
	/* On port 53 the kernel goes by how the stream starts. */
	if (is_dns && input.size >= sizeof(uint64_t) &&
	    (bg_looks_like_hello(bg_word_at(input.bytes)) ||
	     bg_looks_like_request(bg_word_at(input.bytes))))
		return;
	followed = visit_names(input, is_dns, BG_BLOCK, 0, note_name, &found);
	/* A second hello must repeat the name, so none of it is kept when it comes early. */
	dropped = is_dropped(input, is_dns, 8 + step * step,
			     options & SWAP_SEGMENTS && found.hellos < 2);
	/* Where the parsers give up, the kernel still looks for a hello in each segment. */
	expect(dropped == found.listed || (dropped && !followed));
}
