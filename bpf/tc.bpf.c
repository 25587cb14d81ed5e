/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The tc hook, loaded once for ingress and once for egress. The rest is in path.h. */

#include <linux/pkt_cls.h>

#include "maps.h"

typedef struct __sk_buff bg_context;

/* "Unspecified" hands the packet to the next filter, so other people's still run. */
enum { BG_RETURN_PASS = TC_ACT_UNSPEC, BG_RETURN_DROP = TC_ACT_SHOT };

BG_INLINE bool bg_is_egress(void)
{
	return bg_config.egress;
}

BG_INLINE __u32 bg_ifindex(bg_context *ctx)
{
	return ctx->ifindex;
}

BG_INLINE __u32 bg_frame_length(bg_context *ctx)
{
	return ctx->len;
}

BG_INLINE __u32 bg_ip_frame_length(bg_context *ctx, __u32 header_end, __s32 rest)
{
	return ctx->len;
}

BG_INLINE bool bg_load_bytes(bg_context *ctx, __u32 offset, void *to, __u32 length)
{
	return !bpf_skb_load_bytes(ctx, offset, to, length);
}

#include "path.h"
#include "quic/quic_lookup.h"

SEC("tc")
int bg_addresses(struct __sk_buff *ctx)
{
	return bg_filter(ctx, false);
}

SEC("tc")
int bg_names(struct __sk_buff *ctx)
{
	return bg_filter(ctx, true);
}

char bg_license[] SEC("license") = "Dual BSD/GPL";
