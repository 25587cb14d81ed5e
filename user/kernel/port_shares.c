/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kernel/port_shares.h"

#include <bpf/bpf.h>

#include "base/scope.h"
#include "kernel/attach.h"

int bg_port_share_add(const struct bg_datapath *datapath, struct bg_port_share share, uint32_t slot,
		      struct bg_error *err)
{
	if (!bpf_map_update_elem(bg_datapath_map(datapath, "bg_port_shares"), &share, &slot,
				 BPF_ANY))
		return 0;
	if (errno == E2BIG)
		return bg_fail(err, -E2BIG, "there is room for only %d such ways", BG_PORT_SHARES);
	return bg_fail_errno(err, "the kernel cannot be told");
}

void bg_port_shares_keep(const struct bg_datapath *datapath, bg_port_share_test *is_kept,
			 const void *context)
{
	int map = bg_datapath_map(datapath, "bg_port_shares");
	struct bg_port_share share, next = {0};
	uint32_t slot;

	for (bool more = !bpf_map_get_next_key(map, NULL, &share); more; share = next) {
		more = !bpf_map_get_next_key(map, &share, &next);
		if (!bpf_map_lookup_elem(map, &share, &slot) && !is_kept(&share, slot, context))
			bpf_map_delete_elem(map, &share);
	}
}

static bool is_anothers(bg_unused const struct bg_port_share *share, uint32_t slot,
			const void *upper)
{
	return slot != ((const struct bg_link_entry *)upper)->slot;
}

void bg_port_shares_forget(uint64_t instance, int upper)
{
	struct bg_datapath *adopted = bg_datapath_adopt(instance);
	struct bg_control *control = adopted ? bg_datapath_control(adopted) : NULL;
	const struct bg_link_entry *entry = control ? bg_link_table_find(control, upper) : NULL;

	if (entry)
		bg_port_shares_keep(adopted, is_anothers, entry);
	bg_datapath_free(adopted);
}
