/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The name path, for a packet that no address rule drops. */

#include "name_verdict.h"
#include "quic.h"

enum {
	BG_TCP_HEADER_SIZE = 20,
	BG_UDP_HEADER_SIZE = 8,
	/* A round reads at least one byte, and usually up to a name. */
	BG_ROUNDS_MAX = 1 << 17,
};

enum bg_triage { BG_NO_NAME, BG_MAY_HAVE_NAME, BG_IS_QUIC };

/* The first 14 bytes of a TCP header. UDP's ports are in the same place. */
struct bg_transport_start {
	__be16 source_port, destination_port;
	__be32 sequence, acknowledgement;
	__u8 data_offset, flags;
} __attribute__((packed));

BG_INLINE void bg_take_transport(struct bg_payload *payload,
				 const struct bg_transport_start *header, __u32 offset)
{
	struct bg_packet *packet = &payload->packet;

	packet->source_port = bpf_ntohs(header->source_port);
	packet->destination_port = bpf_ntohs(header->destination_port);
	packet->has_transport = true;
	payload->offset = offset + BG_UDP_HEADER_SIZE;
	if (packet->protocol != IPPROTO_TCP)
		return;
	packet->tcp_flags = header->flags;
	payload->sequence = bpf_ntohl(header->sequence) + !!(header->flags & BG_TCP_SYN);
	payload->offset = offset + (header->data_offset >> 4) * 4;
}

/* For IP options, extension headers, fragments, and headers outside the first buffer. */
BG_GLOBAL int bg_find_payload_slowly(bg_context *ctx, struct bg_payload *payload)
{
	struct bg_transport_start header = {};
	struct bg_packet *packet;

	if (!payload)
		return false;
	packet = &payload->packet;
	bg_parse_transport(ctx, packet);
	if (packet->fragment == BG_LATER_FRAGMENT ||
	    (packet->protocol != IPPROTO_TCP && packet->protocol != IPPROTO_UDP &&
	     (packet->family == BG_IPV4 || !bg_is_extension_header(packet->protocol))))
		return false;
	if (!packet->has_transport)
		return bg_count_blind(bg_why_short(payload));
	if (packet->protocol == IPPROTO_TCP)
		bg_load_bytes(ctx, packet->transport_offset, &header, sizeof(header));
	else
		bg_load_bytes(ctx, packet->transport_offset, &header, BG_UDP_HEADER_SIZE);
	payload->truncated = packet->fragment;
	bg_take_transport(payload, &header, packet->transport_offset);
	return true;
}

/* False for a packet without a TCP or UDP header. Needs the family and the network offset. */
BG_INLINE bool bg_find_payload(bg_context *ctx, struct bg_payload *payload, enum bg_family family)
{
	struct bg_packet *packet = &payload->packet;
	const void *ip = bg_ip_header(ctx, family, packet->network_offset);
	const struct bg_transport_start *header = ip + bg_ip_header_size(family);
	const struct iphdr *ip4 = ip;
	__u32 end;

	if (!ip)
		return false;
	packet->source = bg_ip_address(family, ip, false);
	packet->destination = bg_ip_address(family, ip, true);
	packet->protocol =
		family == BG_IPV4 ? ip4->protocol : ((const struct ipv6hdr *)ip)->nexthdr;
	end = bg_ip_length(family, ip);
	/* A GSO packet too large for the field leaves it zero. */
	end = end > bg_ip_header_size(family) ? packet->network_offset + end : packet->length;
	if (bg_likely((const __u8 *)(header + 1) <= bg_frame_end(ctx) &&
		      (packet->protocol == IPPROTO_TCP || packet->protocol == IPPROTO_UDP) &&
		      (family == BG_IPV6 ||
		       (ip4->ihl == sizeof(*ip4) / 4 &&
			!(ip4->frag_off &
			  bpf_htons(BG_IPV4_OFFSET_MASK | BG_IPV4_MORE_FRAGMENTS)))))) {
		packet->transport_offset = packet->network_offset + bg_ip_header_size(family);
		bg_take_transport(payload, header, packet->transport_offset);
	} else if (!bg_find_payload_slowly(ctx, payload)) {
		return false;
	}
	if (bg_unlikely(end > packet->length)) {
		end = packet->length;
		payload->truncated = true;
	}
	if (bg_unlikely(payload->offset > end))
		return bg_count_blind(bg_why_short(payload));
	payload->length = end - payload->offset;
	return true;
}

BG_INLINE int bg_triage_segment(bg_context *ctx, const struct bg_control *control,
				struct bg_inspection *inspection)
{
	struct bg_payload *payload = &inspection->payload;
	const struct bg_packet *packet = &payload->packet;
	bool opens = bg_opens_flow(packet);

	if ((!payload->length && !opens) || packet->tcp_flags & BG_TCP_RST)
		return BG_NO_NAME;
	payload->flow_id = bg_flow_id(control, packet, false);
	payload->flow_slot = bg_find_flow(payload->flow_id);
	if (bg_likely(payload->flow_slot == BG_NO_FLOW && !opens &&
		      !bg_starts_message(payload, bg_first_word(ctx, payload))))
		return BG_NO_NAME;
	return bg_open_segment(ctx, inspection);
}

/* Returns an enum bg_triage. Most packets get no further. */
BG_GLOBAL int bg_triage(bg_context *ctx, struct bg_inspection *inspection, __u32 at, __u32 length)
{
	const struct bg_control *control = bg_array_at(&bg_control, 0);
	struct bg_payload *payload;
	__u64 word;

	if (!inspection || !control)
		return BG_NO_NAME;
	payload = &inspection->payload;
	*payload = (struct bg_payload){
		.packet = {.length = length, .network_offset = at >> 1, .family = at & BG_IPV6}};
	if (!(at & BG_IPV6 ? bg_find_payload(ctx, payload, BG_IPV6)
			   : bg_find_payload(ctx, payload, BG_IPV4)))
		return BG_NO_NAME;
	if (payload->packet.protocol == IPPROTO_TCP)
		return bg_triage_segment(ctx, control, inspection);
	if (bg_is_dns_port(&payload->packet)) {
		inspection->position = 0;
		inspection->in_dns = false;
		return BG_MAY_HAVE_NAME;
	}
	word = bg_first_word(ctx, payload);
	return bg_quic_version((const __u8 *)&word) ? BG_IS_QUIC : BG_NO_NAME;
}

/* One packet holds several datagrams if a socket leaves their cutting to the device. */
BG_INLINE __u32 bg_datagram_size(bg_context *ctx, const struct bg_payload *payload)
{
#ifdef BG_HOOK_XDP
	return payload->length;
#else
	return ctx->gso_size ?: payload->length;
#endif
}

/* Reads on to the next name in DNS over UDP. Returns an enum bg_progress. */
BG_GLOBAL int bg_advance_datagram(bg_context *ctx, struct bg_inspection *inspection)
{
	const struct bg_payload *payload;
	int progress;

	if (!inspection)
		return BG_DONE;
	payload = &inspection->payload;
	if (!inspection->in_dns) {
		struct bg_message *message = &inspection->reader.message;
		__u32 from = inspection->position, size = bg_datagram_size(ctx, payload);

		if (from >= payload->length)
			return BG_DONE;
		inspection->position = from + size;
		message->target_length = bg_min(bg_min(size, payload->length - from), BG_BLOCK);
		if (!bg_load_payload(ctx, payload, from, &message->target, message->target_length))
			return BG_DONE;
	}
	progress = bg_next_dns_name(inspection);
	inspection->is_last = !inspection->in_dns && inspection->position >= payload->length;
	return progress;
}

/* The image stays the one that the packet's addresses were judged by. */
struct bg_name_walk {
	struct bg_name_search search;
	bg_context *ctx;
};

BG_INLINE void bg_judge_found_name(struct bg_name_walk *walk, struct bg_inspection *inspection)
{
	struct bg_name_stats *stats =
		(void *)walk->search.counts - offsetof(struct bg_name_stats, gate);
	struct bg_message *message = &inspection->reader.message;
	bg_ruling ruling = bg_search_name(
		&walk->search, inspection->kind == BG_MATCH_HTTP ? message->target_length : 0,
		inspection->role == BG_DNS_ASKED);

	bg_forget();
	if (bg_unlikely(inspection->role == BG_DNS_ASKED))
		inspection->in_dns &= bg_ruling_action(ruling) != BG_ALLOW;
	else if (bg_likely(!bg_ruling_enforced(ruling)) ||
		 bg_is_spared(walk->search.control, inspection))
		bg_count_name(stats, inspection, BG_PASS);
	else
		bg_settle_name(walk->ctx, inspection, stats, ruling);
	message->host_length = 0;
}

static long bg_walk_to_next_name(__u32 round, void *context)
{
	struct bg_name_walk *walk = context;
	struct bg_inspection *inspection =
		(void *)walk->search.query - offsetof(struct bg_inspection, query);
	int progress = inspection->payload.packet.protocol == IPPROTO_TCP
			       ? bg_advance_segment(walk->ctx, inspection)
			       : bg_advance_datagram(walk->ctx, inspection);

	if (progress == BG_DONE)
		return true;
	if (progress == BG_JUDGE_NAME)
		bg_judge_found_name(walk, inspection);
	return bg_within(inspection->is_last, 2);
}

BG_INLINE void bg_judge_names(bg_context *ctx, const struct bg_control *control,
			      const struct bg_image *image, struct bg_inspection *inspection)
{
	struct bg_name_stats *stats = bg_array_at(&bg_n_stats, 0);
	struct bg_name_walk walk = {.ctx = ctx};

	if (!stats)
		return;
	walk.search = (struct bg_name_search){image,
					      control,
					      BG_OVERLAY_BANS,
					      BG_OVERLAY_EXEMPTIONS,
					      &inspection->reader.message,
					      &inspection->query,
					      &stats->gate};
	bg_repeat(BG_ROUNDS_MAX, bg_walk_to_next_name, &walk);
}

/* `at` is from bg_locate_ip(). Counts the packet and returns the hook's return code. */
BG_INLINE int bg_filter_names(bg_context *ctx, const struct bg_control *control,
			      const struct bg_image *image, struct bg_link_counters *counters,
			      int at, bg_ruling on_addresses, __u32 length)
{
	struct bg_inspection *inspection = bg_array_at(&bg_n_inspection, 0);
	int triage = bg_triage(ctx, inspection, at, length);
	bg_ruling ruling;

	if (!inspection)
		return BG_RETURN_PASS;
	if (triage == BG_IS_QUIC)
		return bg_filter_quic(ctx, &inspection->payload.packet, counters, on_addresses);
	if (triage)
		bg_judge_names(ctx, control, image, inspection);
	if (bg_likely(!inspection->payload.ruling))
		return bg_finish(counters, on_addresses, length);
	ruling = bg_ruling_max(bg_unless_paused(control, inspection->payload.ruling), on_addresses);
	if (bg_finish(counters, ruling, length) == BG_RETURN_PASS)
		return BG_RETURN_PASS;
	return bg_ruling_is_silent(ruling) ? BG_RETURN_DROP
					   : bg_refuse(ctx, &inspection->payload.packet);
}
