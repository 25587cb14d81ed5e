/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * Some drivers reset the link whenever their XDP program changes. So what is attached is this,
 * which never changes, and it calls the filter in its slot.
 */

#include "entry.h"

SEC("xdp.frags")
int bg_entry(struct xdp_md *ctx)
{
	struct bg_entry_state *state;
	__u32 first = 0;

	bpf_tail_call(ctx, &bg_entry_slot, first);
	/* The kernel empties the slot when the daemon ends. From this packet on, tc filters. */
	state = bpf_map_lookup_elem(&bg_entry_state, &first);
	if (state && !state->is_vacant)
		__sync_lock_test_and_set(&state->is_vacant, true);
	return XDP_PASS;
}

/* Never attached. It shows whether libxdp can use its dispatcher here. */
SEC("xdp")
int dispatcher_probe(struct xdp_md *ctx)
{
	return XDP_PASS;
}

char bg_license[] SEC("license") = "Dual BSD/GPL";
