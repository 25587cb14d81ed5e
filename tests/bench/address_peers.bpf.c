/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * The usual ways to block addresses in BPF. They get every advantage: one family, plain Ethernet,
 * no counters, no way to swap a list, and no lookup in a map that would be empty.
 */

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/pkt_cls.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "datapath/base/types.h"
#include "support/address_peers_config.h"

const volatile struct address_peer_config config SEC(".rodata.config");

/* The loader gives the real shapes. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(value_size, 4);
} singles SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_BLOOM_FILTER);
} bloom SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(value_size, 4);
} prefixes SEC(".maps");

BG_INLINE bool is_listed(const void *address, __u32 size, bool use_bloom)
{
	struct address_peer_key key;

	key.length = 8 * size;
	__builtin_memcpy(key.address, __builtin_assume_aligned(address, 4), size);
	if (config.has_singles && (!use_bloom || !bpf_map_peek_elem(&bloom, key.address)) &&
	    bpf_map_lookup_elem(&singles, key.address))
		return true;
	return config.has_prefixes && bpf_map_lookup_elem(&prefixes, &key);
}

BG_INLINE bool drops_family(const void *data, const void *end, bool ipv6, bool use_bloom)
{
	const struct ethhdr *ethernet = data;
	const __u32 size = ipv6 ? 16 : 4;
	const void *source = data + ETH_HLEN + (ipv6 ? 8 : 12), *destination = source + size;

	if (destination + size > end ||
	    ethernet->h_proto != bpf_htons(ipv6 ? ETH_P_IPV6 : ETH_P_IP))
		return false;
	if (config.egress)
		return is_listed(destination, size, use_bloom) ||
		       is_listed(source, size, use_bloom);
	return is_listed(source, size, use_bloom) || is_listed(destination, size, use_bloom);
}

#define DROPS(ctx, use_bloom)                                                                 \
	(config.ipv6 ? drops_family((void *)(long)(ctx)->data, (void *)(long)(ctx)->data_end, \
				    true, use_bloom)                                          \
		     : drops_family((void *)(long)(ctx)->data, (void *)(long)(ctx)->data_end, \
				    false, use_bloom))

SEC("xdp.frags")
int xdp_hash(struct xdp_md *ctx)
{
	return DROPS(ctx, false) ? XDP_DROP : XDP_PASS;
}

SEC("xdp.frags")
int xdp_bloom(struct xdp_md *ctx)
{
	return DROPS(ctx, true) ? XDP_DROP : XDP_PASS;
}

SEC("tc")
int tc_hash(struct __sk_buff *ctx)
{
	return DROPS(ctx, false) ? TC_ACT_SHOT : TC_ACT_UNSPEC;
}

SEC("tc")
int tc_bloom(struct __sk_buff *ctx)
{
	return DROPS(ctx, true) ? TC_ACT_SHOT : TC_ACT_UNSPEC;
}

char bench_license[] SEC("license") = "Dual BSD/GPL";
