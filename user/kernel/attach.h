/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * Puts programs on links and takes them off. Attaching over an earlier program of the same instance
 * leaves no gap, and nobody else's program is ever touched. Detaching what is not there succeeds.
 */

#include "kernel/datapath.h"

/* Names this state directory in this network namespace. */
uint64_t bg_instance_id(const char *state_directory);

int bg_tc_attach(struct bg_datapath *datapath, int ifindex, enum bg_hook hook,
		 struct bg_error *err);
int bg_tc_detach(uint64_t instance, int ifindex, enum bg_hook hook, struct bg_error *err);
bool bg_tc_is_attached(uint64_t instance, int ifindex, enum bg_hook hook);

enum bg_xdp_mode { BG_XDP_NONE, BG_XDP_NATIVE, BG_XDP_GENERIC };

struct bg_xdp_state {
	enum bg_xdp_mode mode;
	/* Through libxdp's dispatcher, not directly. */
	bool dispatched;
};

/* -EBUSY when another program has the hook, and -EOPNOTSUPP when the driver lacks the mode. */
int bg_xdp_attach(struct bg_datapath *datapath, int ifindex, enum bg_xdp_mode mode,
		  struct bg_error *err);
int bg_xdp_detach(uint64_t instance, int ifindex, struct bg_error *err);
/* How this instance is attached. */
struct bg_xdp_state bg_xdp_find(uint64_t instance, int ifindex);

/* Tells the programs a link's counter slot and framing. False if the table has no room for it. */
bool bg_link_table_set(struct bg_control *control, struct bg_link_entry entry);
/* NULL if the link is not in the table. */
struct bg_link_entry *bg_link_table_find(struct bg_control *control, uint32_t ifindex);
void bg_link_table_clear(struct bg_link_entry *entry);
