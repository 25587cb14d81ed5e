/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* libxdp's dispatcher, which lets several programs share an XDP hook. For use within kernel/. */

#include "kernel/attach.h"

/* Sets `is_preceded`, and if this instance has a program in it, `dispatched` and the rest. */
void bg_dispatcher_find(struct bg_xdp_state *state, uint64_t instance, int ifindex);
bool bg_dispatcher_is_pinned(int ifindex, uint32_t dispatcher_id);
/* Joins or starts it, which replaces the link's program. */
int bg_dispatcher_join(struct bg_datapath *datapath, int ifindex, enum bg_xdp_mode mode,
		       struct bg_error *err);
/* Exchanges our program in it, and leaves the link's as it is. For a moment neither of ours runs.
 */
int bg_dispatcher_exchange(struct bg_datapath *datapath, int ifindex, struct bg_error *err);
int bg_dispatcher_leave(uint64_t instance, int ifindex, struct bg_error *err);
