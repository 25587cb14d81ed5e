/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The two ways onto a tc hook, which attach.h's calls choose between. For use within kernel/. */

#include "kernel/attach.h"

int bg_tcx_attach(struct bg_datapath *datapath, int ifindex, enum bg_hook hook,
		  struct bg_error *err);
int bg_tcx_detach(uint64_t instance, int ifindex, enum bg_hook hook, struct bg_error *err);
struct bg_tc_state bg_tcx_find(uint64_t instance, int ifindex, enum bg_hook hook);

int bg_tc_filter_attach(struct bg_datapath *datapath, int ifindex, enum bg_hook hook,
			struct bg_error *err);
int bg_tc_filter_detach(uint64_t instance, int ifindex, enum bg_hook hook, struct bg_error *err);
struct bg_tc_state bg_tc_filter_find(uint64_t instance, int ifindex, enum bg_hook hook);
