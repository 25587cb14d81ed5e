/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kernel/connections.h"

#include <bpf/bpf.h>

#include "base/clock.h"
#include "datapath/tables/address_lookup.h"
#include "host/conntrack.h"

struct seeding {
	const struct bg_image *image;
	int map;
};

static bool has_direction(const struct bg_image *image, enum bg_family family,
			  struct bg_address address)
{
	bg_verdict_pair outcome = bg_find_address(image, family, address, NULL);

	return bg_verdict_pair_from(outcome) != bg_verdict_pair_to(outcome);
}

static void seed(const struct bg_connection *conversation, void *context)
{
	const struct seeding *seeding = context;

	if (has_direction(seeding->image, conversation->family, conversation->starter) ||
	    has_direction(seeding->image, conversation->family, conversation->responder))
		bpf_map_update_elem(seeding->map, conversation,
				    &(uint64_t){bg_clock_ns(CLOCK_MONOTONIC_COARSE)}, BPF_NOEXIST);
}

int bg_connections_seed(const struct bg_datapath *datapath, const struct bg_image *image,
			struct bg_error *err)
{
	return bg_host_udp_connections(
		seed, &(struct seeding){image, bg_datapath_map(datapath, "bg_talks")}, err);
}
