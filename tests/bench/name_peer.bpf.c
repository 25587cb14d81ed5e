/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * The plain way to filter names: hash each suffix by the byte and look it up in a hash map. It has
 * our parsers, but keeps no flows and no counters, and trusts a 64-bit hash.
 */

#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>

#include <bpf/bpf_helpers.h>

#include "datapath/parse/stream.h"
#include "support/name_peer.h"

struct work {
	struct bg_dns dns;
	struct bg_reader reader;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u32);
} domains SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct work);
} scratch SEC(".maps");

BG_GLOBAL int is_listed(const struct bg_message *message)
{
	__u64 hash = NAME_PEER_SEED, key;

	if (!message)
		return false;
	for (__u32 i = 0, length = message->host_length; i < BG_NAME_MAX && i < length; i++) {
		__u8 byte = bg_host_byte(message, length - 1 - i);

		if (byte == '.') {
			key = hash;
			if (bpf_map_lookup_elem(&domains, &key))
				return true;
		}
		hash = name_peer_hash_step(hash, byte);
	}
	key = hash;
	return bpf_map_lookup_elem(&domains, &key) != NULL;
}

BG_INLINE bool find_question(struct xdp_md *ctx, struct work *work, __u32 offset, __u32 size)
{
	struct bg_message *message = &work->reader.message;

	message->target_length = size;
	return !bpf_xdp_load_bytes(ctx, offset, message->target.bytes, size) &&
	       !bg_dns_start(&work->dns, message) &&
	       bg_dns_next(&work->dns, message) == BG_DNS_QUESTION;
}

BG_INLINE bool find_host(struct xdp_md *ctx, struct bg_reader *reader, __u32 offset, __u32 size)
{
	int result = BG_READ_ON;

	if (bpf_xdp_load_bytes(ctx, offset, reader->window.bytes, size))
		return false;
	reader->stream.protocol = BG_STREAM_START;
	reader->at = 0;
	reader->end = size;
	BG_ROLLED
	for (int step = 0; step < 16 && !result && reader->at < reader->end; step++)
		result = bg_read_stream(reader);
	return result == BG_READ_NAME && bg_trim_host(&reader->message);
}

SEC("xdp.frags")
int xdp_suffixes(struct xdp_md *ctx)
{
	const __u8 *data = (void *)(long)ctx->data, *end = (void *)(long)ctx->data_end;
	const struct iphdr *ip = (const void *)data + ETH_HLEN;
	const __u8 *transport = (const void *)(ip + 1);
	__u32 zero = 0, offset = ETH_HLEN + sizeof(*ip), size;
	struct work *work = bpf_map_lookup_elem(&scratch, &zero);
	bool is_tcp, found;

	if (!work || transport + 20 > end)
		return XDP_PASS;
	is_tcp = ip->protocol == IPPROTO_TCP;
	offset += is_tcp ? (transport[12] >> 4) * 4 : 8;
	size = bg_within(__builtin_bswap16(ip->tot_len) + ETH_HLEN - offset - 1, BG_BLOCK) + 1;
	found = is_tcp ? find_host(ctx, &work->reader, offset, size)
		       : find_question(ctx, work, offset, size);
	return found && is_listed(&work->reader.message) ? XDP_DROP : XDP_PASS;
}

char bench_license[] SEC("license") = "Dual BSD/GPL";
