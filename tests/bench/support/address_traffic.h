/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Packets between the benchmark's host and a different address each time. */

#include "bench/support/address_lists.h"
#include "bench/support/packet_cost.h"

struct address_traffic {
	struct traffic traffic;
	enum bg_rule_kind family;
	char *keys;
};

/* `kind` gives all but the addresses, and may be NULL for UDP. The keys start as zero. */
struct address_traffic address_traffic_make(enum bg_rule_kind family, enum bg_hook hook,
					    size_t count, const struct frame_spec *kind);
void address_traffic_set(struct address_traffic *traffic, size_t index, bg_u128 address);
void address_traffic_free(struct address_traffic *traffic);

/* Every `parts`th rule, from rule `part` on. */
struct bg_segment *segment_of_list(const struct address_list *list, size_t part, size_t parts);
