/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The unprotected part of QUIC's long header, and what the kernel and the daemon tell each other.
 */

#include "datapath/parse/envelope.h"
#include "datapath/policy.h"

#define BG_QUIC_V1 0x00000001U
#define BG_QUIC_V2 0x6b3343cfU

enum {
	BG_QUIC_ID_MAX = 20,
	/* Servers discard an Initial in a smaller datagram, and pad their own hello to it. */
	BG_QUIC_DATAGRAM_MIN = 1200,
	/* A longer payload is probably several datagrams. */
	BG_QUIC_UNSEGMENTED_MAX = 1500,
	/* Enough for both connection ids and the number after them. */
	BG_QUIC_WINDOW = 64,
};

/* As version 1 numbers them. */
enum bg_quic_type { BG_QUIC_INITIAL, BG_QUIC_EARLY_DATA, BG_QUIC_HANDSHAKE, BG_QUIC_RETRY };

struct bg_quic_header {
	__u32 version;
	/* enum bg_quic_type */
	__u32 type;
	__u32 destination_length, source_at, source_length;
	/* Where the Length field is. A Retry has none. */
	__u32 length_at;
};

enum { BG_QUIC_DESTINATION_AT = 6 };

/* The version of a long header that we can read, or 0. This is all that other UDP pays for. */
BG_INLINE __u32 bg_quic_version(const __u8 first[5])
{
	__u32 version;

	if (!(first[0] & 0x80))
		return 0;
	__builtin_memcpy(&version, first + 1, sizeof(version));
	version = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? version : __builtin_bswap32(version);
	return version == BG_QUIC_V1 || version == BG_QUIC_V2 ? version : 0;
}

BG_INLINE __u32 bg_quic_number_size(__u8 first)
{
	return 1 << (first >> 6);
}

/* A variable-length integer. All eight bytes must be readable. */
BG_INLINE __u64 bg_quic_number(const __u8 bytes[8])
{
	__u64 word;

	__builtin_memcpy(&word, bytes, sizeof(word));
	word = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? word : __builtin_bswap64(word);
	return (word & ~0ULL >> 2) >> (64 - 8 * bg_quic_number_size(bytes[0]));
}

/* `window` is the start of a packet, padded with anything. The caller checks what is really there.
 */
BG_INLINE bool bg_quic_read_header(const __u8 window[BG_QUIC_WINDOW], struct bg_quic_header *header)
{
	__u64 at = window[BG_QUIC_DESTINATION_AT - 1], source_length, token;

	header->version = bg_quic_version(window);
	header->type = ((window[0] >> 4) - (header->version == BG_QUIC_V2)) & 3;
	header->destination_length = at;
	bg_opaque(at);
	if (!header->version || at > BG_QUIC_ID_MAX)
		return false;
	at += BG_QUIC_DESTINATION_AT;
	source_length = window[at++];
	bg_opaque(source_length);
	if (source_length > BG_QUIC_ID_MAX)
		return false;
	header->source_at = at;
	header->source_length = source_length;
	at += source_length;
	token = header->type == BG_QUIC_INITIAL
			? bg_quic_number_size(window[at]) + bg_quic_number(window + at)
			: 0;
	header->length_at = at + token;
	return token <= 0xffff;
}

/* After this long a hello is decided anew, even under the same ids. */
#define BG_QUIC_VERDICT_NS (10 * 1000000000ULL)

/* One client socket's handshakes under one connection id of its own. */
struct bg_quic_key {
	struct bg_address client, server;
	/* Connection ids are kept as keyed digests. */
	__u64 client_id;
	__u16 client_port, server_port;
	__u32 family;
};

enum bg_quic_record_flag {
	/* It was not let through, and is to be sent on if its connection is clean. */
	BG_QUIC_QUEUED = 1,
	BG_QUIC_FROM_SERVER = 2,
	BG_QUIC_EGRESS = 4,
	BG_QUIC_XDP = 8,
};

/* A copy of a frame, for the daemon. */
struct bg_quic_record {
	struct bg_quic_key key;
	/* When the kernel saw the handshake start, which tells it from others on the key.
	 */
	__u64 handshake;
	/* Nanoseconds of CLOCK_MONOTONIC. */
	__u64 time;
	__u32 ifindex;
	/* The frame's bytes, up to the end of the UDP payload or of the record. */
	__u16 length;
	__u16 network, transport;
	/* Not zero if the payload is several datagrams, which offload will cut at this size. */
	__u16 segment_size;
	/* A VLAN tag that offload keeps outside the frame, if the type is not zero. */
	__be16 vlan_type;
	__u16 vlan_id;
	__u32 flags;
	__u32 zero;
	__u8 frame[];
};

enum { BG_QUIC_FRAME_SMALL = 2048, BG_QUIC_FRAME_MAX = 16384 };

enum bg_quic_result {
	/* `name` is the server's. */
	BG_QUIC_NAMED,
	/* The hello has no name, or cannot be read to it. */
	BG_QUIC_NAMELESS,
	/* Nothing could be decrypted. A later Initial may still start a handshake. */
	BG_QUIC_OPAQUE,
	/* The handshake was decided before, under another destination id: `verdict` stands. */
	BG_QUIC_KNOWN,
};

/* The daemon runs the program quic_lookup on one of these, in place of a packet. */
struct bg_quic_finding {
	__u8 link_header[ETH_HLEN + 2];
	struct bg_quic_key key;
	__u64 handshake;
	__u32 ifindex;
	__u8 egress;
	/* enum bg_quic_result */
	__u8 result;
	__u16 frame_length;
	bg_verdict verdict;
	__u16 name_length;
	__u8 name[BG_NAME_MAX + 7];
};

/* quic_lookup returns the verdict, with this bit if the handshake is still its flow's. */
enum { BG_QUIC_APPLIED = 1 << 30 };

/* Written by the daemon. */
struct bg_quic_service {
	/* Nanoseconds of CLOCK_MONOTONIC. A daemon that does not renew it is down. */
	__u64 alive_until;
	/* Cookies of the packet sockets that send frames out of a link, and into one. */
	__u64 outward_socket, inward_socket;
	/* The setting: without the daemon, handshakes pass. */
	__u8 pass_when_down;
	/* Whether queued frames will be sent on, by the kind of hook that queued them. */
	__u8 releases_tc, releases_xdp;
	__u8 zero[5];
};

/* Per CPU, in packets. */
struct bg_quic_stats {
	__u64 copied, queued;
	/* Handshake packets that the daemon could not be asked about, by cause and result. */
	__u64 down_dropped, down_passed, overload_dropped, overload_passed;
	__u64 malformed, fragmented;
};
