/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Stands in for the XDP hook and the kernel, so that the packet headers compile for the host. */

#include <linux/bpf.h>
#include <netinet/in.h>

#include <bpf/bpf_helpers.h>

#include "datapath/tables/overlay_lookup.h"
#include "fuzz/fuzz.h"

/* As when compiling for BPF. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#undef SEC
#define SEC(name)
/* The host has its own. */
#define bg_overlay_ref __u32
#define bg_overlay_open open_overlay_in_kernel
#include "maps.h"

#define BG_HOOK_XDP
#define bpf_xdp_store_bytes store_bytes
#define bpf_csum_diff sum_bytes
/* Each map that is used has one entry. */
#define bg_array_at(map, index)                     \
	({                                          \
		static typeof(*(map)->value) entry; \
		&entry;                             \
	})

typedef struct {
	/* The first buffer, and the whole frame. */
	uint8_t *data, *data_end;
	uint32_t length;
} bg_context;

enum { BG_RETURN_PASS = XDP_PASS, BG_RETURN_DROP = XDP_DROP };

static inline __u32 bg_ifindex(bg_context *ctx)
{
	return 1;
}

static inline __u32 bg_frame_length(bg_context *ctx)
{
	return ctx->length;
}

static inline bool is_in_frame(const bg_context *ctx, uint64_t offset, uint64_t length)
{
	return offset + length <= ctx->length;
}

static inline bool bg_load_bytes(bg_context *ctx, __u32 offset, void *to, __u32 length)
{
	return is_in_frame(ctx, offset, length) && memcpy(to, ctx->data + offset, length);
}

static inline long store_bytes(bg_context *ctx, __u32 offset, void *from, __u32 length)
{
	return is_in_frame(ctx, offset, length) && memcpy(ctx->data + offset, from, length)
		       ? 0
		       : -EINVAL;
}

static inline __s64 sum_bytes(void *from, __u32 from_size, __be32 *to, __u32 size, __u32 sum)
{
	for (__u32 i = 0; i < size / 2; i++)
		sum += ((const __u16 *)to)[i];
	return sum;
}
