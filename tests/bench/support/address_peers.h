/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "bench/support/address_lists.h"
#include "bench/support/packet_cost.h"

enum { ADDRESS_PEERS_MAX = 2 };

/* Loads the programs of address_peers.bpf.c that suit the list. Returns how many. */
size_t address_peers_load(struct contender *peers, const struct address_list *list,
			  enum bg_hook hook);
