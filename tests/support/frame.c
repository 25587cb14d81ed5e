/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "support/frame.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

static void put(struct frame *frame, const void *bytes, size_t length)
{
	if (frame->length + length > FRAME_MAX)
		abort();
	if (length)
		memcpy(frame->bytes + frame->length, bytes, length);
	frame->length += length;
}

static void set16(struct frame *frame, size_t at, uint16_t value)
{
	frame->bytes[at] = value >> 8;
	frame->bytes[at + 1] = value;
}

static void put16(struct frame *frame, uint16_t value)
{
	put(frame, &(uint16_t){htons(value)}, 2);
}

static void put32(struct frame *frame, uint32_t value)
{
	put(frame, &(uint32_t){htonl(value)}, 4);
}

static void put_address(struct frame *frame, bool v6, const char *text)
{
	uint8_t bytes[16];

	if (inet_pton(v6 ? AF_INET6 : AF_INET, text, bytes) != 1)
		abort();
	put(frame, bytes, v6 ? 16 : 4);
}

uint16_t internet_checksum(const uint8_t *bytes, size_t length, uint32_t sum)
{
	for (size_t i = 0; i < length; i++)
		sum += bytes[i] << (i % 2 ? 0 : 8);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return ~sum;
}

static void put_link(struct frame *frame, const struct frame_spec *spec, bool v6)
{
	put(frame, "\2\0\0\0\0\1\2\0\0\0\0\2", 12);
	for (int i = 0; i < spec->vlan_tags; i++) {
		put16(frame, i + 1 < spec->vlan_tags ? 0x88a8 : 0x8100);
		put16(frame, 100 + i);
	}
	if (spec->pppoe) {
		put(frame, "\x88\x64\x11\0\0\1\0\0", 8);
		put16(frame, v6 ? 0x57 : 0x21);
	} else {
		put16(frame, v6 ? 0x86dd : 0x0800);
	}
}

static void put_ipv4(struct frame *frame, const struct frame_spec *spec, uint8_t protocol)
{
	put32(frame, spec->options ? 0x47000000 : 0x45000000);
	put32(frame, 0x12340000 | spec->more_fragments << 13 | spec->fragment_offset / 8);
	put32(frame, (uint32_t)(spec->hop_limit ?: 64) << 24 | protocol << 16);
	put_address(frame, false, spec->source);
	put_address(frame, false, spec->destination);
	if (spec->options)
		put(frame, "\1\1\1\1\1\1\1\0", 8);
}

static void put_ipv6(struct frame *frame, const struct frame_spec *spec, uint8_t protocol)
{
	bool fragment = spec->more_fragments || spec->fragment_offset;
	uint8_t after_options = fragment ? IPPROTO_FRAGMENT : protocol;

	put32(frame, 0x60000000);
	put32(frame,
	      (spec->options ? IPPROTO_DSTOPTS : after_options) << 8 | (spec->hop_limit ?: 64));
	put_address(frame, true, spec->source);
	put_address(frame, true, spec->destination);
	if (spec->options)
		put(frame, (uint8_t[]){after_options, 0, 1, 4, 0, 0, 0, 0}, 8);
	if (fragment) {
		put32(frame,
		      (uint32_t)protocol << 24 | spec->fragment_offset | spec->more_fragments);
		put32(frame, 0x1234);
	}
}

/* Returns where its checksum goes. */
static size_t put_transport(struct frame *frame, const struct frame_spec *spec, uint8_t protocol)
{
	if (protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6) {
		put32(frame, (uint32_t)spec->icmp_type << 24);
		put32(frame, (uint32_t)spec->source_port << 16);
		return frame->transport + 2;
	}
	put16(frame, spec->source_port ?: 40000);
	put16(frame, spec->destination_port ?: 40001);
	if (protocol != IPPROTO_TCP) {
		put32(frame, (8 + spec->payload_length) << 16);
		return frame->transport + 6;
	}
	put32(frame, spec->sequence);
	put32(frame, spec->acknowledgement);
	put32(frame, 0x5000ffff | spec->tcp_flags << 16);
	put32(frame, 0);
	return frame->transport + 16;
}

struct frame *build_frame(const struct frame_spec *spec)
{
	static struct frame frame;
	bool v6 = strchr(spec->source, ':');
	uint8_t protocol = spec->protocol ?: IPPROTO_UDP;
	size_t checksum_at = 0, length;
	const uint8_t *ip;

	frame.length = 0;
	if (!spec->raw_ip)
		put_link(&frame, spec, v6);
	frame.network = frame.length;
	ip = frame.bytes + frame.network;
	(v6 ? put_ipv6 : put_ipv4)(&frame, spec, protocol);
	frame.transport = frame.length;
	if (!spec->fragment_offset)
		checksum_at = put_transport(&frame, spec, protocol);
	put(&frame, spec->payload, spec->payload_length);

	length = frame.length - frame.network;
	if (spec->pppoe)
		set16(&frame, frame.network - 4, length + 2);
	set16(&frame, frame.network + (v6 ? 4 : 2), length - (v6 ? 40 : 0));
	if (!v6)
		set16(&frame, frame.network + 10,
		      internet_checksum(ip, frame.transport - frame.network, 0));
	length = frame.length - frame.transport;
	if (checksum_at) {
		uint16_t pseudo =
			~internet_checksum(ip + (v6 ? 8 : 12), v6 ? 32 : 8, protocol + length);

		set16(&frame, checksum_at,
		      internet_checksum(frame.bytes + frame.transport, length,
					protocol == IPPROTO_ICMP ? 0 : pseudo));
	}
	return &frame;
}
