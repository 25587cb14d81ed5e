/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * Refusals, and the frames that the daemon sends, start at their IP header on a link of other
 * framing. Some such links need a header that only the kernel can make: a GRE device without a
 * remote keeps the peer's address there. The egress hook has it made.
 */

#include "quic/quic.h"

#ifndef BG_HOOK_XDP
enum { BG_LINK_HEADER_MAX = 128 };

/* The neighbour layer puts the link's own header in the place of an Ethernet header. */
BG_INLINE int bg_send_to_neighbour(bg_context *ctx)
{
	ctx->tc_index = BG_HAS_LINK_HEADER;
	if (bpf_skb_change_head(ctx, ETH_HLEN, 0))
		return BG_RETURN_DROP;
	return bpf_redirect_neigh(ctx->ifindex, NULL, 0, 0);
}

/* The kernel will strip a link header of `size` bytes, which the frame lacks, so it gets one. */
BG_INLINE int bg_send_inward(bg_context *ctx, __u32 size)
{
	__u8 start[BG_LINK_HEADER_MAX];
	__u64 length = bg_proven_length(size, sizeof(start));

	if (size > sizeof(start) || !bg_load_bytes(ctx, 0, start, length) ||
	    bpf_skb_adjust_room(ctx, size, BPF_ADJ_ROOM_MAC, 0) ||
	    !bg_store_bytes(ctx, size, start, length))
		return BG_RETURN_DROP;
	return bg_send_back(ctx);
}

/* The hook's return code for such a packet, or BG_RETURN_PASS for any other. */
BG_OUTLINE int bg_supply_link_header(bg_context *ctx)
{
	const struct bg_quic_service *service = bg_array_at(&bg_n_quic_serve, 0);
	bool is_refusal = ctx->tc_index == BG_NEEDS_LINK_HEADER;
	__u64 sender = bpf_get_socket_cookie(ctx);
	__u32 offset;

	if (!service || ctx->tc_index == BG_HAS_LINK_HEADER ||
	    !(is_refusal ||
	      (sender && (sender == service->inward_socket || sender == service->outward_socket))))
		return BG_RETURN_PASS;
	offset = bg_unknown(bg_locate_by_kernel(ctx)) >> 1;
	/* Where the kernel has not stripped the old header, nothing can be sent. */
	if (is_refusal)
		return offset ? BG_RETURN_DROP : bg_send_to_neighbour(ctx);
	if (!offset)
		return BG_RETURN_PASS;
	return sender == service->inward_socket ? bg_send_inward(ctx, offset)
						: bg_send_to_neighbour(ctx);
}
#endif
