/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * The daemon's side of QUIC. An input is a run of datagrams. Most are given as frames and
 * encrypted here, or nothing would get past the authentication tag.
 */

#include "fuzz/frames.h"
#include "quic/tracker.h"
#include "support/quic.h"

/* The first byte is the verdict on every name. Then each datagram has these options. */
enum {
	UNSEALED = 1,
	VERSION_2 = 2,
	TO_SERVER_ID = 4,
	FROM_SERVER = 8,
	NEW_HANDSHAKE = 16,
	IPV6_ON_XDP = 32,
	SEGMENTED = 64,
	RAW_RECORD = 128,
};

enum { DATAGRAM_MAX = 8000, DATAGRAMS_MAX = 80 };

struct run {
	uint8_t verdict;
	uint64_t handshake;
	bool is_raw;
};

static const struct bg_quic_id first_id = {8, "firstone"}, server_id = {6, "server"};

static struct bg_quic_packet header_for(uint8_t options)
{
	return (struct bg_quic_packet){
		.version = options & VERSION_2 ? BG_QUIC_V2 : BG_QUIC_V1,
		.destination = options & TO_SERVER_ID ? server_id : first_id,
		.source = {3, "own"},
	};
}

static struct bg_quic_record *record_of(uint8_t options, struct input payload, uint64_t handshake)
{
	bool is_ipv6 = options & IPV6_ON_XDP;
	const struct frame *frame = frame_of(
		is_ipv6 ? "2001:db8:1::2" : "198.18.0.2", is_ipv6 ? "2001:db8:2::80" : "192.0.2.80",
		.payload = payload.bytes, .payload_length = payload.size);
	struct bg_quic_record *record = malloc(sizeof(*record) + frame->length);

	expect(record);
	*record = (struct bg_quic_record){
		.key.family = is_ipv6 ? BG_IPV6 : BG_IPV4,
		.handshake = handshake,
		.length = frame->length,
		.network = frame->network,
		.transport = frame->transport,
		.segment_size = options & SEGMENTED ? BG_QUIC_DATAGRAM_MIN : 0,
		.flags = (options & FROM_SERVER ? BG_QUIC_FROM_SERVER : BG_QUIC_QUEUED) |
			 (is_ipv6 ? BG_QUIC_XDP : BG_QUIC_EGRESS),
	};
	memcpy(record->frame, frame->bytes, frame->length);
	return record;
}

static void seed_handshake(enum bg_action action, uint8_t options)
{
	struct quic_bytes hello = quic_hello("a.example", 20),
			  start = quic_from_hex("01020000000000");
	struct quic_bytes end = {0}, datagram = {0};
	struct bg_quic_packet header = header_for(options);
	bg_autofree struct bg_quic_record *record = NULL;
	bg_autobuffer struct bg_buffer seed = {0};

	quic_put_crypto(&start, &hello, 0, 60);
	quic_put_crypto(&end, &hello, 50, hello.length);
	quic_put_initial(&datagram, &header, &first_id, start, 150);
	quic_put_opaque(&datagram, &header, BG_QUIC_EARLY_DATA, 30);
	record = record_of(options, (struct input){datagram.bytes, datagram.length}, 1);
	put_piece(&seed, options, end.bytes, end.length);
	put_piece(&seed, options | TO_SERVER_ID, start.bytes, start.length);
	put_piece(&seed, options | UNSEALED | NEW_HANDSHAKE, datagram.bytes, datagram.length);
	put_piece(&seed, RAW_RECORD, record, sizeof(*record) + record->length);
	fuzz_seed_with(action, seed.data, seed.length);
}

bool fuzz_start(void)
{
	seed_handshake(BG_PASS, 0);
	seed_handshake(BG_DROP, 0);
	seed_handshake(BG_FLAG, VERSION_2 | IPV6_ON_XDP);
	seed_handshake(BG_DROP, VERSION_2 | IPV6_ON_XDP | SEGMENTED);
	return true;
}

static uint32_t lookup(void *context, const struct bg_quic_finding *finding)
{
	const struct run *run = context;

	expect(finding->name_length <= BG_NAME_MAX);
	expect((finding->result == BG_QUIC_NAMED) == !!finding->name_length);
	return BG_QUIC_APPLIED |
	       (finding->name_length ? bg_verdict_of(run->verdict & 3, run->verdict & 4,
						     BG_LIST_FIRST, BG_LIST_FIRST)
				     : finding->verdict);
}

static void check_frame(void *context, const struct bg_quic_frame *frame)
{
	bg_autofree uint8_t *bytes = copy_of((struct input){frame->bytes, frame->length});
	bool is_ipv6 = frame->type == ETH_P_IPV6;

	if (!((const struct run *)context)->is_raw)
		expect_sound_packet(bytes + ETH_HLEN, frame->length - ETH_HLEN, is_ipv6,
				    is_ipv6 ? 40 : 20, IPPROTO_UDP);
}

static void take_datagram(struct bg_quic_tracker *tracker, struct run *run, uint8_t options,
			  struct input payload)
{
	static uint8_t sealed[DATAGRAM_MAX + BG_QUIC_OVERHEAD];
	bg_autofree struct bg_quic_record *record = NULL;

	if (options & RAW_RECORD) {
		run->is_raw = true;
		record = copy_of(payload);
		bg_quic_tracker_take(tracker, record, payload.size);
		return;
	}
	payload = take_bytes(&payload, DATAGRAM_MAX);
	if (!(options & UNSEALED)) {
		struct bg_quic_packet header = header_for(options);
		struct bg_quic_keys keys = bg_quic_initial_keys(header.version, &first_id, false);

		payload = (struct input){sealed, bg_quic_seal(&keys, &header, 0, payload.bytes,
							      payload.size, sealed)};
	}
	run->handshake += !!(options & NEW_HANDSHAKE);
	record = record_of(options, payload, run->handshake);
	bg_quic_tracker_take(tracker, record, sizeof(*record) + record->length);
}

void fuzz_one(struct input input)
{
	struct run run = {take_byte(&input), 1};
	struct bg_quic_tracker *tracker =
		bg_quic_tracker_new((struct bg_quic_actions){lookup, {check_frame, &run}});

	expect(tracker);
	for (int i = 0; i < DATAGRAMS_MAX && input.size; i++) {
		uint8_t options = take_byte(&input);

		take_datagram(tracker, &run, options, take_piece(&input));
	}
	bg_quic_tracker_free(tracker);
}
