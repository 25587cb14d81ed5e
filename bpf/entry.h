/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The one map that the XDP entry program shares with the filters. */

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "datapath/link.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct bg_entry_state);
} bg_entry_state SEC(".maps");
