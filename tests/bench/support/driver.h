/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What driver.bpf.c and its loader share. */

#include <linux/types.h>

enum { DRIVER_SPANS = 4, DRIVER_SPAN_MAX = 512 };

/* Bytes of the frame that differ between packets. The length is a multiple of 4. */
struct driver_span {
	__u32 offset, length;
};

/*
 * The driver reads the clock itself, because each XDP test run waits for RCU and so starts on cold
 * caches. A stamp is taken at the start of every slice of packets.
 */
enum { DRIVER_SLICE_PACKETS = 1 << 12, DRIVER_STAMPS = 256 };

struct driver_state {
	__u32 next_key, packets;
	__u64 stamps[DRIVER_STAMPS];
};

struct driver_config {
	struct driver_span spans[DRIVER_SPANS];
	__u32 key_size, key_count;
};
