/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kernel/tc.h"

#include <string.h>

int bg_tc_attach(struct bg_datapath *datapath, int ifindex, enum bg_hook hook, struct bg_error *err)
{
	if (!bg_kernel_has_tcx())
		return bg_tc_filter_attach(datapath, ifindex, hook, err);
	return bg_tcx_attach(datapath, ifindex, hook, err)
		       ?: bg_tc_filter_detach(bg_datapath_control(datapath)->instance, ifindex,
					      hook, err);
}

int bg_tc_detach(uint64_t instance, int ifindex, enum bg_hook hook, struct bg_error *err)
{
	return bg_tcx_detach(instance, ifindex, hook, err)
		       ?: bg_tc_filter_detach(instance, ifindex, hook, err);
}

/* tcx programs run before all classic filters. */
struct bg_tc_state bg_tc_find(uint64_t instance, int ifindex, enum bg_hook hook)
{
	struct bg_tc_state tcx = bg_tcx_find(instance, ifindex, hook), classic;

	if (tcx.place)
		return tcx;
	classic = bg_tc_filter_find(instance, ifindex, hook);
	if (tcx.ahead[0])
		memcpy(classic.ahead, tcx.ahead, sizeof(tcx.ahead));
	return classic;
}
