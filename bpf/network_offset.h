/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * Where the kernel has the IP header of a tc packet, whatever comes before it. No field says so.
 * But a helper reads relative to that header, and fails exactly where the first buffer ends. That
 * gives the distance between the two without trusting a byte that a sender chose.
 */

#ifndef BG_HOOK_XDP
#include <linux/ipv6.h>

#include <bpf/bpf_endian.h>

#include "maps.h"

/* Zero if the first buffer has that many bytes from the IP header on, and otherwise negative. */
BG_INLINE __s64 bg_probe_network(bg_context *ctx, __u32 bytes)
{
	__u8 last;

	return bpf_skb_load_bytes_relative(ctx, bytes - 1, &last, 1, BPF_HDR_START_NET);
}

/* Right unless the packet is padded, cut short, or too large for its length field. */
BG_INLINE __u32 bg_guess_network_offset(bg_context *ctx, enum bg_family family)
{
	__be16 words[3];

	bpf_skb_load_bytes_relative(ctx, 0, words, sizeof(words), BPF_HDR_START_NET);
	return ctx->len - (family == BG_IPV4 ? bpf_ntohs(words[1])
					     : sizeof(struct ipv6hdr) + bpf_ntohs(words[2]));
}

BG_INLINE __u32 bg_network_offset(bg_context *ctx, enum bg_family family)
{
	__u32 linear = ctx->data_end - ctx->data;
	__u32 length = linear - bg_guess_network_offset(ctx, family);

	if (bg_likely(!bg_probe_network(ctx, length) && bg_probe_network(ctx, length + 1)))
		return linear - length;
	length = 0;
	BG_ROLLED
	for (__u32 step = 1 << 16; step; step >>= 1) {
		/* No branch, or the verifier would follow every result of the search. */
		__s64 past_end = bg_probe_network(ctx, length + step) >> 63;

		bg_opaque(past_end);
		length += step & ~past_end;
	}
	return linear - length;
}
#endif
