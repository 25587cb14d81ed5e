/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * The kernel copies a packet for a generic multi-buffer XDP program, anyone's. In some versions,
 * such as 6.12.117, skb_pp_cow_data() forgets mac_len, so tc ingress sees no Ethernet header.
 */

#include "packet.h"

#ifdef BG_HOOK_XDP
BG_INLINE void bg_restore_mac_header(bg_context *ctx)
{
}
#else
enum { BG_PPPOE_FIRST_BYTE = 0x11 };

BG_OUTLINE int bg_restore_mac_header_slowly(bg_context *ctx)
{
	union {
		__u8 bytes[ETH_HLEN];
		__u64 words[2];
	} real = {.words = {}}, shown = {.words = {}};

	if (bpf_skb_load_bytes_relative(ctx, 0, real.bytes, ETH_HLEN, BPF_HDR_START_MAC) ||
	    !bg_load_bytes(ctx, 0, shown.bytes, ETH_HLEN) ||
	    (real.words[0] == shown.words[0] && real.words[1] == shown.words[1]))
		return 0;
	if (!bpf_skb_change_head(ctx, ETH_HLEN, 0))
		bpf_skb_store_bytes(ctx, 0, real.bytes, ETH_HLEN, 0);
	return 0;
}

/* A sender's address can stand where the type should, so the first byte must not look bare either.
 */
BG_INLINE bool bg_surely_has_mac_header(bg_context *ctx)
{
	const __u8 *data = bg_frame_start(ctx);

	return data + ETH_HLEN <= bg_frame_end(ctx) &&
	       ((const struct ethhdr *)data)->h_proto == ctx->protocol && *data >> 4 != 4 &&
	       *data >> 4 != 6 && *data != BG_PPPOE_FIRST_BYTE;
}

/* For Ethernet links. It invalidates pointers into the frame. */
BG_INLINE void bg_restore_mac_header(bg_context *ctx)
{
	if (!bg_is_egress() && bg_unlikely(!bg_surely_has_mac_header(ctx)))
		bg_restore_mac_header_slowly(ctx);
}
#endif
