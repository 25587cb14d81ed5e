/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Link, network and transport headers. */

#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include <bpf/bpf_endian.h>

#include "maps.h"

enum {
	BG_VLAN_TAGS_MAX = 8,
	BG_EXTENSION_HEADERS_MAX = 8,
	BG_PPPOE_HEADER = 6,
	BG_PPP_IPV4 = 0x21,
	BG_PPP_IPV6 = 0x57,
	BG_IPV4_OFFSET_MASK = 0x1fff,
	BG_IPV4_MORE_FRAGMENTS = 0x2000,
	BG_TCP_FLAGS_OFFSET = 13,
};

enum bg_tcp_flag { BG_TCP_FIN = 1, BG_TCP_SYN = 2, BG_TCP_RST = 4, BG_TCP_ACK = 16 };

enum bg_fragment { BG_WHOLE, BG_FIRST_FRAGMENT, BG_LATER_FRAGMENT };

/* The fast path never builds one of these. */
struct bg_packet {
	struct bg_address source, destination;
	__u32 length;
	__u16 network_offset, transport_offset;
	/* For an ICMP echo, both are its identifier. */
	__u16 source_port, destination_port;
	__u8 family, protocol, hop_limit;
	/* enum bg_fragment */
	__u8 fragment;
	/* Whether the fields of the transport header could be read. */
	__u8 has_transport;
	__u8 tcp_flags, icmp_type;
};

enum { BG_NOT_IP = -1, BG_UNREADABLE = -2 };

/* Volatile, or clang may compute the field's address apart from the load, which is refused. */
BG_INLINE const __u8 *bg_frame_start(bg_context *ctx)
{
	return (const __u8 *)(long)bg_read_once(ctx->data);
}

BG_INLINE const __u8 *bg_frame_end(bg_context *ctx)
{
	return (const __u8 *)(long)bg_read_once(ctx->data_end);
}

BG_INLINE bool bg_is_vlan(__be16 type)
{
	return type == bpf_htons(ETH_P_8021Q) || type == bpf_htons(ETH_P_8021AD) ||
	       type == bpf_htons(ETH_P_QINQ1);
}

BG_INLINE int bg_located(enum bg_family family, __u32 offset)
{
	return offset << 1 | family;
}

BG_INLINE int bg_locate_in_ppp(const __u8 *data, const __u8 *end, __u32 offset)
{
	const __u8 *protocol = data + offset;

	if (protocol + 2 > end)
		return BG_UNREADABLE;
	/* PPP may leave out the protocol's leading zero. */
	if (!*protocol) {
		protocol++;
		offset++;
	}
	if (*protocol == BG_PPP_IPV4)
		return bg_located(BG_IPV4, offset + 1);
	return *protocol == BG_PPP_IPV6 ? bg_located(BG_IPV6, offset + 1) : BG_NOT_IP;
}

BG_INLINE int bg_locate_wrapped(bg_context *ctx, bool raw_ip)
{
	const __u8 *data = bg_frame_start(ctx), *end = bg_frame_end(ctx);

	if (raw_ip) {
		if (data + 1 > end)
			return BG_UNREADABLE;
		if (*data >> 4 == 4)
			return bg_located(BG_IPV4, 0);
		return *data >> 4 == 6 ? bg_located(BG_IPV6, 0) : BG_NOT_IP;
	}
	for (__u32 offset = ETH_HLEN; offset <= ETH_HLEN + 4 * BG_VLAN_TAGS_MAX; offset += 4) {
		const __u8 *payload = data + offset;
		__be16 type;

		bg_opaque(payload);
		if (payload > end)
			return BG_UNREADABLE;
		type = *(const __be16 *)(payload - 2);
		if (type == bpf_htons(ETH_P_IP))
			return bg_located(BG_IPV4, offset);
		if (type == bpf_htons(ETH_P_IPV6))
			return bg_located(BG_IPV6, offset);
		if (type == bpf_htons(ETH_P_PPP_SES))
			return bg_locate_in_ppp(data, end, offset + BG_PPPOE_HEADER);
		if (!bg_is_vlan(type))
			return BG_NOT_IP;
	}
	return BG_UNREADABLE;
}

BG_INLINE __u32 bg_ip_header_size(enum bg_family family)
{
	return family == BG_IPV4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
}

/* Global, so that the verifier sees one result and not one for each wrapping. */
__attribute__((noinline)) int bg_locate_slowly(bg_context *ctx, __u32 raw_ip)
{
	int at = bg_locate_wrapped(ctx, raw_ip);

	if (at == BG_UNREADABLE ||
	    (at >= 0 &&
	     bg_frame_start(ctx) + (at >> 1 & 63) + bg_ip_header_size(at & 1) > bg_frame_end(ctx)))
		return bg_pull_headers(ctx) ? bg_locate_wrapped(ctx, raw_ip) : BG_UNREADABLE;
	return at;
}

/* The IP header's offset and family as by bg_located(), or BG_NOT_IP or BG_UNREADABLE. */
BG_INLINE int bg_locate_ip(bg_context *ctx, bool raw_ip)
{
	const __u8 *data = bg_frame_start(ctx), *end = bg_frame_end(ctx);

	if (bg_likely(!raw_ip && data + ETH_HLEN + sizeof(struct iphdr) <= end)) {
		__be16 type = ((const struct ethhdr *)data)->h_proto;

		if (type == bpf_htons(ETH_P_IP))
			return bg_located(BG_IPV4, ETH_HLEN);
		if (type == bpf_htons(ETH_P_IPV6) &&
		    data + ETH_HLEN + sizeof(struct ipv6hdr) <= end)
			return bg_located(BG_IPV6, ETH_HLEN);
	}
	return bg_locate_slowly(ctx, raw_ip);
}

/* NULL if the fixed header is not all there. */
BG_INLINE const void *bg_ip_header(bg_context *ctx, enum bg_family family, __u32 offset)
{
	const __u8 *header = bg_frame_start(ctx) + (offset & 63);

	return header + bg_ip_header_size(family) <= bg_frame_end(ctx) ? header : NULL;
}

BG_INLINE struct bg_address bg_ip_address(enum bg_family family, const void *header,
					  bool destination)
{
	const __be32 *v4 = header + offsetof(struct iphdr, saddr);
	const __be64 *v6 = header + offsetof(struct ipv6hdr, saddr);

	if (family == BG_IPV4)
		return (struct bg_address){0, bpf_ntohl(v4[destination])};
	return (struct bg_address){bpf_be64_to_cpu(v6[2 * destination]),
				   bpf_be64_to_cpu(v6[2 * destination + 1])};
}

/* What the header claims, itself included. */
BG_INLINE __u32 bg_ip_length(enum bg_family family, const void *header)
{
	if (family == BG_IPV4)
		return bpf_ntohs(((const struct iphdr *)header)->tot_len);
	return sizeof(struct ipv6hdr) + bpf_ntohs(((const struct ipv6hdr *)header)->payload_len);
}

BG_INLINE bool bg_is_extension_header(__u8 protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_DSTOPTS ||
	       protocol == IPPROTO_AH;
}

/* Steps over one IPv6 extension header. False if it is cut off. */
__attribute__((noinline)) int bg_skip_extension_header(bg_context *ctx, struct bg_packet *packet)
{
	struct {
		__u8 next, length;
		__be16 fragment;
	} header;

	if (!packet || !bg_load_bytes(ctx, packet->transport_offset, &header, sizeof(header)))
		return false;
	if (packet->protocol == IPPROTO_FRAGMENT) {
		if (header.fragment & bpf_htons(0xfff8))
			packet->fragment = BG_LATER_FRAGMENT;
		else if (header.fragment & bpf_htons(1))
			packet->fragment = BG_FIRST_FRAGMENT;
		packet->transport_offset += 8;
	} else if (packet->protocol == IPPROTO_AH) {
		packet->transport_offset += (header.length + 2) * 4;
	} else {
		packet->transport_offset += (header.length + 1) * 8;
	}
	packet->protocol = header.next;
	return true;
}

BG_INLINE bool bg_is_icmp(const struct bg_packet *packet)
{
	return packet->protocol == (packet->family == BG_IPV4 ? IPPROTO_ICMP : IPPROTO_ICMPV6);
}

BG_INLINE void bg_read_transport(bg_context *ctx, struct bg_packet *packet)
{
	union {
		__u8 bytes[14];
		__be16 words[7];
	} header = {};

	if (packet->protocol == IPPROTO_TCP
		    ? !bg_load_bytes(ctx, packet->transport_offset, &header, 14)
		    : !bg_load_bytes(ctx, packet->transport_offset, &header, 8))
		return;
	packet->has_transport = true;
	if (bg_is_icmp(packet)) {
		packet->icmp_type = header.bytes[0];
		packet->source_port = packet->destination_port = bpf_ntohs(header.words[2]);
	} else if (packet->protocol == IPPROTO_TCP || packet->protocol == IPPROTO_UDP ||
		   packet->protocol == IPPROTO_SCTP || packet->protocol == IPPROTO_UDPLITE) {
		packet->source_port = bpf_ntohs(header.words[0]);
		packet->destination_port = bpf_ntohs(header.words[1]);
		packet->tcp_flags = header.bytes[BG_TCP_FLAGS_OFFSET];
	}
}

/* Fills in what follows the addresses. Needs `family` and `network_offset`. */
__attribute__((noinline)) int bg_parse_transport(bg_context *ctx, struct bg_packet *packet)
{
	if (!packet)
		return 0;
	if (packet->family == BG_IPV4) {
		const struct iphdr *ip = bg_ip_header(ctx, BG_IPV4, packet->network_offset);

		if (!ip)
			return 0;
		packet->protocol = ip->protocol;
		packet->hop_limit = ip->ttl;
		packet->transport_offset = packet->network_offset + ip->ihl * 4;
		if (ip->frag_off & bpf_htons(BG_IPV4_OFFSET_MASK))
			packet->fragment = BG_LATER_FRAGMENT;
		else if (ip->frag_off & bpf_htons(BG_IPV4_MORE_FRAGMENTS))
			packet->fragment = BG_FIRST_FRAGMENT;
	} else {
		const struct ipv6hdr *ip = bg_ip_header(ctx, BG_IPV6, packet->network_offset);

		if (!ip)
			return 0;
		packet->protocol = ip->nexthdr;
		packet->hop_limit = ip->hop_limit;
		packet->transport_offset = packet->network_offset + sizeof(*ip);
		for (int i = 0; bg_is_extension_header(packet->protocol); i++)
			if (i == BG_EXTENSION_HEADERS_MAX ||
			    packet->fragment == BG_LATER_FRAGMENT ||
			    !bg_skip_extension_header(ctx, packet))
				return 0;
	}
	if (packet->fragment != BG_LATER_FRAGMENT)
		bg_read_transport(ctx, packet);
	return 0;
}
