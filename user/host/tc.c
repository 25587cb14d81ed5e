/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "host/tc.h"

#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/pkt_cls.h>

#include "base/text.h"
#include "host/netlink.h"

static bool note_qdisc(const void *header, const struct nlattr *const *attributes, void *context)
{
	struct bg_qdisc *qdisc = context;

	bg_copy_string(qdisc->kind, bg_netlink_string(attributes[TCA_KIND]));
	qdisc->handle = ((const struct tcmsg *)header)->tcm_handle;
	return true;
}

struct bg_qdisc bg_host_qdisc(int index, uint32_t parent)
{
	struct tcmsg only = {.tcm_ifindex = index, .tcm_parent = parent};
	struct bg_qdisc qdisc = {0};
	struct bg_dump dump = {.type = RTM_GETQDISC,
			       .header_size = sizeof(only),
			       .what = "qdiscs",
			       .visit = note_qdisc,
			       .context = &qdisc,
			       .only = &only};
	struct bg_error ignored;

	bg_netlink_dump(&dump, &ignored);
	return qdisc;
}

static bool add_filter(const void *header, const struct nlattr *const *attributes, void *filters)
{
	const struct tcmsg *info = header;
	struct bg_tc_filter filter = {
		.priority = TC_H_MAJ(info->tcm_info) >> 16,
		.handle = info->tcm_handle,
		.sees_every_protocol = TC_H_MIN(info->tcm_info) == htons(ETH_P_ALL),
	};

	if (bg_netlink_number(attributes[TCA_CHAIN]))
		return true;
	bg_copy_string(filter.kind, bg_netlink_string(attributes[TCA_KIND]));
	if (!strcmp(filter.kind, "bpf"))
		bg_copy_string(filter.name, bg_netlink_string(bg_netlink_nested(
						    attributes[TCA_OPTIONS], TCA_BPF_NAME)));
	return bg_array_push((bg_tc_filters *)filters, filter);
}

static void forget_filters(void *filters)
{
	((bg_tc_filters *)filters)->count = 0;
}

int bg_host_tc_filters(bg_tc_filters *filters, int index, uint32_t parent, struct bg_error *err)
{
	struct tcmsg within = {.tcm_ifindex = index, .tcm_parent = parent};
	struct bg_dump dump = {.type = RTM_GETTFILTER,
			       .header_size = sizeof(within),
			       .what = "tc filters",
			       .visit = add_filter,
			       .restart = forget_filters,
			       .context = filters,
			       .within = &within};

	return bg_netlink_dump(&dump, err);
}
