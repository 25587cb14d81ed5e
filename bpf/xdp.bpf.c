/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The XDP hook: how to read a frame and how to return. The rest is in path.h. */

#include "maps.h"

#define BG_HOOK_XDP
typedef struct xdp_md bg_context;

enum { BG_RETURN_PASS = XDP_PASS, BG_RETURN_DROP = XDP_DROP };

BG_INLINE bool bg_is_egress(void)
{
	return false;
}

BG_INLINE __u32 bg_ifindex(bg_context *ctx)
{
	return ctx->ingress_ifindex;
}

BG_INLINE __u32 bg_frame_length(bg_context *ctx)
{
	return bpf_xdp_get_buff_len(ctx);
}

/* The same, given where the fixed IP header ends and how much it says follows, if it says. */
BG_INLINE __u32 bg_ip_frame_length(bg_context *ctx, __u32 header_end, __s32 rest)
{
	__u32 linear = ctx->data_end - ctx->data;

	/* Only a frame in several buffers is worth the call. */
	return bg_likely(rest > 0 && header_end + rest <= linear) ? linear : bg_frame_length(ctx);
}

BG_INLINE bool bg_load_bytes(bg_context *ctx, __u32 offset, void *to, __u32 length)
{
	return !bpf_xdp_load_bytes(ctx, offset, to, length);
}

#include "path.h"

SEC("xdp.frags")
int bg_addresses(struct xdp_md *ctx)
{
	return bg_filter(ctx, false);
}

SEC("xdp.frags")
int bg_names(struct xdp_md *ctx)
{
	return bg_filter(ctx, true);
}

char bg_license[] SEC("license") = "Dual BSD/GPL";
