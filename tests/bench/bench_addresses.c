/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * bench_addresses SHAPE 4|6 COUNT xdp|ingress|egress [SETTING...]
 *
 * Prints the cost of clean and then of listed traffic, for us and for the kernel's own maps.
 */

#include <bpf/bpf.h>
#include <err.h>

#include "base/scope.h"
#include "bench/support/address_lists.h"
#include "bench/support/address_peers.h"
#include "bench/support/packet_cost.h"

enum { POOL_KEYS = 1 << 20 };

/* Its default is 5. Three is as fast as it gets: fewer let too much through to the hash map. */
enum { BLOOM_MAP_HASHES = 3 };

static bool is_single(const struct bg_range *rule)
{
	return rule->first == rule->last;
}

static void fill_peer_maps(struct bpf_object *object, const struct address_list *list)
{
	int singles = bpf_object__find_map_fd_by_name(object, "singles");
	int bloom = bpf_object__find_map_fd_by_name(object, "bloom");
	int prefixes = bpf_object__find_map_fd_by_name(object, "prefixes");
	uint32_t value = 1;

	bg_array_each(rule, &list->rules) {
		struct address_peer_key key = {bg_range_prefix_length(list->family, *rule)};

		address_to_bytes(list->family, rule->first, key.address);
		if (is_single(rule) ? bpf_map_update_elem(singles, key.address, &value, 0) ||
					      bpf_map_update_elem(bloom, NULL, key.address, 0)
				    : bpf_map_update_elem(prefixes, &key, &value, 0))
			err(1, "cannot fill the peers' maps");
	}
}

static size_t add_peers(struct contender *peers, const struct address_list *list, enum bg_hook hook)
{
	struct bpf_object *object = bench_object_open("address_peers");
	struct bpf_map *singles = bpf_object__find_map_by_name(object, "singles");
	struct bpf_map *bloom = bpf_object__find_map_by_name(object, "bloom");
	struct bpf_map *prefixes = bpf_object__find_map_by_name(object, "prefixes");
	struct address_peer_config config = {list->family == BG_RULE_IPV6,
					     hook == BG_HOOK_TC_EGRESS};
	uint32_t size = config.ipv6 ? 16 : 4, single_count = 0;
	bool xdp = hook == BG_HOOK_XDP;

	bg_array_each(rule, &list->rules)
		single_count += is_single(rule);
	config.has_singles = single_count > 0;
	config.has_prefixes = single_count < list->rules.count;
	if (bpf_map__set_key_size(singles, size) ||
	    bpf_map__set_max_entries(singles, single_count + 1) ||
	    bpf_map__set_value_size(bloom, size) ||
	    bpf_map__set_max_entries(bloom, single_count + 1) ||
	    bpf_map__set_map_extra(bloom, BLOOM_MAP_HASHES) ||
	    bpf_map__set_key_size(prefixes, 4 + size) ||
	    bpf_map__set_max_entries(prefixes, list->rules.count) ||
	    bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.config"),
				       &config, sizeof(config)) ||
	    bpf_object__load(object))
		err(1, "cannot load the peers");
	fill_peer_maps(object, list);
	peers[0] =
		(struct contender){!config.has_singles   ? "trie"
				   : config.has_prefixes ? "hash+trie"
							 : "hash",
				   .program = bench_program(object, xdp ? "xdp_hash" : "tc_hash")};
	peers[1] = (struct contender){
		config.has_prefixes ? "Bloom+hash+trie" : "Bloom+hash",
		.program = bench_program(object, xdp ? "xdp_bloom" : "tc_bloom")};
	return 1 + config.has_singles;
}

static struct rig *load_ours(const struct address_list *list)
{
	struct bg_segment_writer *writer = bg_segment_writer_new();
	struct bg_rule each = {.kind = list->family};
	struct rig *rig = bench_rig_new();
	struct bg_error error;

	bg_array_each(rule, &list->rules) {
		each.range = *rule;
		if (bg_segment_writer_add(writer, &each, &error))
			errx(1, "%s", error.message);
	}
	rig_add_segment(rig, BG_DROP, segment_of_writer(writer));
	bench_rig_load(rig);
	return rig;
}

static void measure(struct address_list *list, enum bg_hook hook, bool listed,
		    struct contender *contenders, size_t count)
{
	bool ipv6 = list->family == BG_RULE_IPV6, egress = hook == BG_HOOK_TC_EGRESS;
	const char *host = ipv6 ? BENCH_HOST6 : BENCH_HOST4;
	const struct frame *frame =
		frame_of(host, host, .payload = "a small datagram..", .payload_length = 18);
	uint32_t size = ipv6 ? 16 : 4, offset = frame->network + (ipv6 ? 8 : 12) + egress * size;
	bg_autofree char *keys = calloc(POOL_KEYS, size);
	struct traffic traffic = {
		frame, {{offset, size}}, keys, POOL_KEYS, listed ? BG_DROP : BG_PASS};

	if (!keys)
		errx(1, "out of memory");
	for (size_t i = 0; i < POOL_KEYS; i++)
		address_to_bytes(list->family, address_list_pick(list, listed), keys + i * size);
	packet_costs_measure(hook, &traffic, contenders, count);
	packet_costs_print(contenders, count);
}

int main(int argc, char **argv)
{
	struct contender contenders[3] = {{"bloomgate"}};
	struct address_list list;
	enum bg_hook hook;
	size_t count = 1;

	if (argc < 5)
		errx(2, "usage: bench_addresses SHAPE 4|6 COUNT xdp|ingress|egress [SETTING...]");
	list = address_list_make(argv[1], *argv[2] == '6' ? BG_RULE_IPV6 : BG_RULE_IPV4,
				 strtoul(argv[3], NULL, 10));
	hook = *argv[4] == 'x'   ? BG_HOOK_XDP
	       : *argv[4] == 'i' ? BG_HOOK_TC_INGRESS
				 : BG_HOOK_TC_EGRESS;
	contenders[0].rig = load_ours(&list);
	if (argc < 6)
		count += add_peers(&contenders[1], &list, hook);
	measure(&list, hook, false, contenders, count);
	measure(&list, hook, true, contenders, count);
	return 0;
}
