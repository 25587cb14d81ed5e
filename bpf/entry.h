/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The maps of the XDP entry program. Every release adopts them, so their shapes are fixed. */

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "datapath/tables/link.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct bg_entry_state);
} bg_entry_state SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, 4);
} bg_entry_slot SEC(".maps");
