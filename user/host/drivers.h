/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What native XDP costs on each driver. docs/interfaces.md has the evidence. */

#include "host/links.h"

enum bg_xdp_support {
	/* Whatever is done to the link later, XDP takes nothing from it. */
	BG_DRIVER_XDP_FREE,
	BG_DRIVER_XDP_COSTLY,
	BG_DRIVER_NO_XDP,
};

struct bg_driver {
	char name[32];
	enum bg_xdp_support support;
	/* If costly, what follows the name in "under XDP, igb refuses jumbo frames". */
	const char *cost;
};

struct bg_driver bg_link_driver(const struct bg_link *link);

/* Whether frames may reach XDP with their VLAN tag taken off. */
bool bg_link_hides_tags(const struct bg_link *link);
