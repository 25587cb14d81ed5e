/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What address_peers.bpf.c and its loader share. */

#include <linux/types.h>

struct address_peer_config {
	__u8 ipv6, egress, has_singles, has_prefixes;
};

/* The trie's key. IPv4 uses the first word of the address. */
struct address_peer_key {
	__u32 length;
	__u32 address[4];
};
