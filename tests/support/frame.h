/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Builds frames for the real program. */

#include <stddef.h>
#include <stdint.h>

#include "rule/rule.h"

enum { FRAME_MAX = 9216 };

struct frame {
	uint8_t bytes[FRAME_MAX];
	size_t length;
	/* Where the IP and transport headers start. */
	size_t network, transport;
};

/* Zero means: Ethernet, UDP from port 40000 to 40001, a hop limit of 64, no options. */
struct frame_spec {
	const char *source, *destination;
	uint8_t protocol;
	uint16_t source_port, destination_port;
	uint8_t tcp_flags;
	uint32_t sequence, acknowledgement;
	uint8_t icmp_type, hop_limit;
	int vlan_tags;
	bool pppoe, raw_ip;
	/* IPv4 options, or an IPv6 destination options header. */
	bool options;
	/* A fragment with an offset has no transport header. The offset is in bytes. */
	bool more_fragments;
	uint16_t fragment_offset;
	const void *payload;
	size_t payload_length;
};

/* Lengths and checksums are filled in. The frame is valid until the next call. */
struct frame *build_frame(const struct frame_spec *spec);
#define frame_of(...) build_frame(&(struct frame_spec){__VA_ARGS__})

/* The Internet checksum of the bytes, continuing from a partial sum. */
uint16_t internet_checksum(const uint8_t *bytes, size_t length, uint32_t sum);
