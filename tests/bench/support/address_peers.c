/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "bench/support/address_peers.h"

#include <bpf/bpf.h>
#include <err.h>

#include "bench/support/address_peers_config.h"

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

size_t address_peers_load(struct contender *peers, const struct address_list *list,
			  enum bg_hook hook)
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
