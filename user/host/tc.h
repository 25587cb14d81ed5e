/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* A link's qdiscs, and the classic filters under them. */

#include <stdint.h>

#include "base/array.h"
#include "base/error.h"

/* `kind` is empty if there is none. */
struct bg_qdisc {
	char kind[16];
	uint32_t handle;
};

/* `parent` is TC_H_ROOT, or TC_H_INGRESS, which holds either `ingress` or `clsact`. */
struct bg_qdisc bg_host_qdisc(int index, uint32_t parent);

struct bg_tc_filter {
	char kind[16];
	/* Of a BPF filter's program. */
	char name[32];
	uint32_t priority;
	/* Zero for the entry that stands for a whole priority. */
	uint32_t handle;
	bool sees_every_protocol;
};

typedef bg_array(struct bg_tc_filter) bg_tc_filters;

/* Those of the first chain, in the order that they run. */
int bg_host_tc_filters(bg_tc_filters *filters, int index, uint32_t parent, struct bg_error *err);
