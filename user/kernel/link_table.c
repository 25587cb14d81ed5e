/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kernel/attach.h"

static struct bg_link_entry *probe(struct bg_control *control, uint32_t ifindex, uint32_t wanted)
{
	for (uint32_t i = 0; i < BG_LINK_PROBES; i++) {
		struct bg_link_entry *entry = &control->links[(ifindex + i) % BG_LINK_TABLE];

		if (entry->ifindex == wanted)
			return entry;
	}
	return NULL;
}

struct bg_link_entry *bg_link_table_find(struct bg_control *control, uint32_t ifindex)
{
	return probe(control, ifindex, ifindex);
}

bool bg_link_table_set(struct bg_control *control, struct bg_link_entry entry)
{
	struct bg_link_entry *place =
		bg_link_table_find(control, entry.ifindex) ?: probe(control, entry.ifindex, 0);

	if (place)
		__atomic_store(place, &entry, __ATOMIC_RELEASE);
	return place;
}

void bg_link_table_clear(struct bg_link_entry *entry)
{
	__atomic_store_n(&entry->ifindex, 0, __ATOMIC_RELEASE);
}
