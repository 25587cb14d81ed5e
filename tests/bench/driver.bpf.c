/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Writes the next key of a pool into the packet, then becomes the program under test. */

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "datapath/base/types.h"
#include "support/driver.h"

const volatile struct driver_config config SEC(".rodata.config");
struct driver_state state;

/* The loader gives the real shape. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, 8);
} pool SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, 4);
} subject SEC(".maps");

enum { DRIVER_FAILED = -2 };

/* Stores as wide as the program's loads, which would otherwise wait for them. */
BG_INLINE bool write_span(__u8 *to, const __u8 *end, const __u8 *from, __u32 length)
{
	__u32 at = 0;

	if (to + length > end)
		return false;
	for (; at + 8 <= length && at < DRIVER_SPAN_MAX; at += 8)
		*(volatile __u64 *)(to + at) = *(const __u64 *)(from + at);
	if (at < length)
		*(volatile __u32 *)(to + at) = *(const __u32 *)(from + at);
	return true;
}

BG_INLINE int drive(void *ctx, __u8 *data, const __u8 *end)
{
	__u32 zero = 0;
	const __u8 *key = bpf_map_lookup_elem(&pool, &zero);
	__u64 index = state.next_key;
	__u32 packets = state.packets++;

	bg_opaque(index);
	if (!key || index >= config.key_count)
		return DRIVER_FAILED;
	key += index * config.key_size;
	if (bg_unlikely(packets % DRIVER_SLICE_PACKETS == 0))
		state.stamps[packets / DRIVER_SLICE_PACKETS % DRIVER_STAMPS] = bpf_ktime_get_ns();
	state.next_key = index + 1 < config.key_count ? index + 1 : 0;
#pragma unroll
	for (int i = 0; i < DRIVER_SPANS; i++) {
		__u32 length = config.spans[i].length;

		if (length && !write_span(data + config.spans[i].offset, end, key, length))
			return DRIVER_FAILED;
		key += length;
	}
	bpf_tail_call(ctx, &subject, 0);
	return DRIVER_FAILED;
}

SEC("xdp.frags")
int xdp_driver(struct xdp_md *ctx)
{
	return drive(ctx, (void *)(long)ctx->data, (void *)(long)ctx->data_end);
}

SEC("tc")
int tc_driver(struct __sk_buff *ctx)
{
	return drive(ctx, (void *)(long)ctx->data, (void *)(long)ctx->data_end);
}

SEC("xdp.frags")
int xdp_empty(struct xdp_md *ctx)
{
	return XDP_PASS;
}

SEC("tc")
int tc_empty(struct __sk_buff *ctx)
{
	return -1;
}

char bench_license[] SEC("license") = "Dual BSD/GPL";
