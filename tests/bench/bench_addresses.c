/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * bench_addresses SHAPE 4|6 COUNT xdp|ingress|egress [SETTING=NUMBER...]
 *
 * Prints the cost of clean and then of listed traffic.
 */

#include <err.h>

#include "base/scope.h"
#include "bench/support/address_peers.h"
#include "bench/support/address_traffic.h"
#include "datapath/tables/overlay_lookup.h"

enum { POOL_KEYS = 1 << 20, TCP_ACK = 16, TCP_SYN = 2 };

static char **settings;

static long setting(const char *name)
{
	size_t length = strlen(name);

	for (char **each = settings; *each; each++)
		if (!strncmp(*each, name, length) && (*each)[length] == '=')
			return strtol(*each + length + 1, NULL, 10);
	return 0;
}

static void ban_all(struct rig *rig, const struct address_list *list)
{
	uint64_t until = bg_overlay_now_ms() + 3600 * 1000UL;
	struct bg_error error;

	bg_array_each(rule, &list->rules) {
		struct bg_overlay_key key = bg_overlay_address_key(
			bg_family_of(list->family), bg_address_of(rule->first),
			bg_range_prefix_length(list->family, *rule));

		if (bg_overlay_set(rig->overlays[BG_OVERLAY_BANS], &key, BG_IS_BANNED, until,
				   &error))
			errx(1, "%s", error.message);
	}
}

static struct rig *load_ours(const struct address_list *list)
{
	size_t lists = setting("as_bans") ? 0 : setting("lists") ?: 1;
	struct rig *rig = bench_rig_new();

	for (size_t i = 0; i < lists; i++)
		rig_add_segment(rig, BG_DROP, segment_of_list(list, i, lists))->direction =
			setting("from") ? BG_DIRECTION_FROM : BG_DIRECTION_BOTH;
	for (long i = 1; i < setting("copies"); i++)
		rig_add_segment(rig, BG_DROP, segment_of_list(list, 0, 1));
	if (setting("names"))
		rig_add_list(rig, BG_DROP, "ads.example tracker.example/pixel");
	if (setting("allowed_host"))
		rig_add_list(rig, BG_ALLOW, BENCH_HOST4 " " BENCH_HOST6);
	rig->features = (struct bg_features){setting("names"), setting("from")};
	bench_rig_load(rig);
	if (setting("as_bans"))
		ban_all(rig, list);
	/* The budget is spent at once, as it is under a flood. */
	bg_datapath_control(rig->datapath)->event_budget = setting("watched");
	return rig;
}

/* Makes the near address differ between packets too, as it does on a router. */
static void vary_both(struct address_traffic *pool, struct address_list *list)
{
	struct driver_span *span = &pool->traffic.spans[0];

	for (size_t i = 1; i < POOL_KEYS; i += 2)
		address_traffic_set(pool, i, address_list_pick(list, false));
	span->length *= 2;
	pool->traffic.key_count /= 2;
}

static void measure(struct address_list *list, enum bg_hook hook, bool listed,
		    struct contender *contenders, size_t count)
{
	struct frame_spec kind = {
		.protocol = setting("protocol"),
		.destination_port = setting("port"),
		.tcp_flags = setting("from") ? TCP_SYN : TCP_ACK,
		.vlan_tags = (int)setting("vlans"),
		.pppoe = setting("pppoe"),
		.options = setting("options"),
		.fragment_offset = setting("fragment"),
	};
	bg_scoped(address_traffic_free) struct address_traffic pool =
		address_traffic_make(list->family, hook, POOL_KEYS, &kind);

	for (size_t i = 0; i < POOL_KEYS; i++)
		address_traffic_set(&pool, i, address_list_pick(list, listed));
	if (setting("router"))
		vary_both(&pool, list);
	pool.traffic.verdict = listed ? BG_DROP : BG_PASS;
	packet_costs_measure(hook, &pool.traffic, contenders, count);
	packet_costs_print(contenders, count);
}

int main(int argc, char **argv)
{
	struct contender contenders[1 + ADDRESS_PEERS_MAX] = {{"bloomgate"}};
	struct address_list list;
	enum bg_hook hook;
	size_t count = 1;

	if (argc < 5)
		errx(2, "usage: bench_addresses SHAPE 4|6 COUNT xdp|ingress|egress [SETTING=N...]");
	list = address_list_from_arguments(argv + 1);
	hook = *argv[4] == 'x'   ? BG_HOOK_XDP
	       : *argv[4] == 'i' ? BG_HOOK_TC_INGRESS
				 : BG_HOOK_TC_EGRESS;
	settings = argv + 5;
	contenders[0].rig = load_ours(&list);
	if (setting("peers"))
		count += address_peers_load(&contenders[1], &list, hook);
	measure(&list, hook, false, contenders, count);
	measure(&list, hook, true, contenders, count);
	return 0;
}
