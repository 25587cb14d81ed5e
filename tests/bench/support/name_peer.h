/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What name_peer.bpf.c and its loader share: FNV-1a, from a name's last byte to its first. */

#include "datapath/base/types.h"

#define NAME_PEER_SEED 0xcbf29ce484222325ULL

BG_INLINE __u64 name_peer_hash_step(__u64 hash, __u8 byte)
{
	return (hash ^ (byte | 0x20)) * 0x100000001b3ULL;
}
