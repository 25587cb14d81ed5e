/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Frames to start from, and what holds for any frame that we make. */

#include <netinet/in.h>

#include "fuzz/fuzz.h"
#include "support/frame.h"
#include "support/messages.h"

enum { FRAME_IS_RAW_IP = 1 };

static inline void offer_wrappings(struct frame_spec spec, const struct message *payload,
				   void (*offer)(uint8_t, const void *, size_t))
{
	spec.payload = payload->bytes;
	spec.payload_length = payload->length;
	for (int wrapping = 0; wrapping < 10; wrapping++) {
		const struct frame *frame;

		spec.source = wrapping % 2 ? "2001:db8:1::2" : "198.18.0.2";
		spec.destination = wrapping % 2 ? "2001:db8:2::80" : "192.0.2.80";
		spec.vlan_tags = wrapping / 2 == 1 ? 2 : 0;
		spec.pppoe = wrapping / 2 == 2;
		spec.options = spec.more_fragments = wrapping / 2 == 3;
		spec.raw_ip = wrapping / 2 == 4;
		frame = build_frame(&spec);
		offer(spec.raw_ip ? FRAME_IS_RAW_IP : 0, frame->bytes, frame->length);
	}
}

/* Each has `name` in it. */
static inline void offer_frames(const char *name, void (*offer)(uint8_t, const void *, size_t))
{
	static const uint8_t edns[] = {0, 0, 41, 4, 208, 0, 0, 128,
				       0, 0, 12, 0, 10,  0, 8, [22] = 1};
	struct frame_spec tcp = {.protocol = IPPROTO_TCP, .tcp_flags = 16, .sequence = 1};
	struct message *dns = dns_query(name);

	dns->bytes[11] = 1;
	message_add(dns, edns, sizeof(edns));
	offer_wrappings((struct frame_spec){.destination_port = 53}, dns, offer);
	dns->length = 0;
	add_dns_answer(dns, "b.example", 1, (const char *[]){name, NULL});
	offer_wrappings((struct frame_spec){.source_port = 53}, dns, offer);
	offer_wrappings(tcp, http_get(name, "/a/b"), offer);
	offer_wrappings(tcp, tls_hello(name, 8, 8), offer);
}

/* The lengths and checksums of a TCP or UDP packet in `size` bytes. */
static inline void expect_sound_packet(const uint8_t *ip, size_t size, bool is_ipv6, size_t header,
				       uint8_t protocol)
{
	size_t total = is_ipv6 ? 40 + (ip[4] << 8 | ip[5]) : ip[2] << 8 | ip[3];
	const uint8_t *transport = ip + header;
	uint32_t sum = protocol + total - header;

	expect(header + 8 <= total && total <= size);
	expect(is_ipv6 || !internet_checksum(ip, header, 0));
	expect(protocol != IPPROTO_UDP || header + (transport[4] << 8 | transport[5]) == total);
	sum += (uint16_t)~internet_checksum(ip + (is_ipv6 ? 8 : 12), is_ipv6 ? 32 : 8, 0);
	expect(!internet_checksum(transport, total - header, sum));
}
