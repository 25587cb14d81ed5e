/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/link_slots.h"

#include "kernel/attach.h"

struct bg_link_counters bg_link_slot_counters(const struct bg_datapath *datapath, uint16_t slot,
					      bool egress)
{
	struct bg_link_counters counters;

	bg_datapath_sum(datapath, "bg_link_counts", 2 * slot + egress, &counters, sizeof(counters));
	return counters;
}

void bg_link_slot_add_gate_counts(struct bg_gate_counts *total, const struct bg_datapath *datapath,
				  uint16_t slot, enum bg_family family)
{
	for (int egress = 0; egress < 2; egress++) {
		struct bg_gate_counts counts =
			bg_link_slot_counters(datapath, slot, egress).gates[family];

		total->negatives += counts.negatives;
		total->false_positives += counts.false_positives;
		total->hits += counts.hits;
	}
}

uint16_t bg_link_slot_claim(const struct bg_link_slots *slots, const struct bg_datapath *datapath,
			    int ifindex)
{
	struct bg_control *control = bg_datapath_control(datapath);
	const struct bg_link_entry *known = bg_link_table_find(control, ifindex);
	bool used[BG_LINK_SLOTS] = {true};
	uint16_t slot = 0;

	if (known && known->slot)
		return known->slot;
	for (size_t i = 0; i < BG_LINK_TABLE; i++)
		used[control->links[i].slot % BG_LINK_SLOTS] |= control->links[i].ifindex != 0;
	while (slot < BG_LINK_SLOTS && (used[slot] || slots->is_resting[slot]))
		slot++;
	if (slot == BG_LINK_SLOTS)
		return 0;
	for (int egress = 0; egress < 2; egress++)
		bg_datapath_clear(datapath, "bg_link_counts", 2 * slot + egress,
				  sizeof(struct bg_link_counters));
	return slot;
}

void bg_link_slot_retire(struct bg_link_slots *slots, const struct bg_datapath *datapath,
			 uint16_t slot)
{
	for (int family = 0; family < BG_FAMILIES; family++)
		bg_link_slot_add_gate_counts(&slots->retired_counts[family], datapath, slot,
					     family);
	slots->is_resting[slot] = true;
}
