/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <net/if.h>

#include "base/array.h"
#include "base/error.h"
#include "datapath/link.h"

struct bg_link {
	int index;
	char name[IF_NAMESIZE];
	/* "veth", "bond" and so on. Empty for hardware. */
	char kind[16];
	enum bg_framing framing;
	/* The bond or team that it is a member of, or 0. */
	int bond;
	/* The link that a VLAN rides on, or 0. */
	int trunk;
	/* It has VLANs, or is a port of a bridge or bond that could. */
	bool may_carry_tags;
};

typedef bg_array(struct bg_link) bg_links;

int bg_host_links(bg_links *links, struct bg_error *err);

/* Whether frames may reach XDP with their VLAN tag taken off. */
bool bg_link_hides_tags(const struct bg_link *link);

/* The old `ingress` qdisc takes the place of `clsact`, and has no egress side. */
bool bg_host_has_ingress_qdisc(int index);

/* Program ids, or 0. */
struct bg_xdp_programs {
	unsigned int native, generic;
};

/* Unlike libbpf's query, this does not read every link of the host to find one. */
struct bg_xdp_programs bg_host_xdp_programs(int index);
