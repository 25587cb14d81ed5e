/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Each attached link counts its packets in a numbered slot. Slot 0 is for links without one. */

#include "kernel/datapath.h"

struct bg_link_slots {
	/* What the gates counted in slots that have been given up. */
	struct bg_gate_counts retired_counts[BG_FAMILIES];
	/* Given up, but the loop may still read them, so they are not to be cleared yet. */
	bool is_resting[BG_LINK_SLOTS];
};

/* An adopted link keeps its slot. 0 if there are none left. */
uint16_t bg_link_slot_claim(const struct bg_link_slots *slots, const struct bg_datapath *datapath,
			    int ifindex);
/* Once the programs' table gives the slot to no link. */
void bg_link_slot_retire(struct bg_link_slots *slots, const struct bg_datapath *datapath,
			 uint16_t slot);

struct bg_link_counters bg_link_slot_counters(const struct bg_datapath *datapath, uint16_t slot,
					      bool egress);
void bg_link_slot_add_gate_counts(struct bg_gate_counts *total, const struct bg_datapath *datapath,
				  uint16_t slot, enum bg_family family);
