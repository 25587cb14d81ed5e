/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The addresses that this host cannot do without. */

#include "host/netlink.h"
#include "rule/subnet.h"

typedef bg_array(struct bg_host_address) bg_host_addresses;

/* Each replaces the contents of its array. */
int bg_host_subnets(bg_subnet_array *subnets, struct bg_error *err);
/* The next hops of all routing tables and nexthop objects, encapsulated ones included. */
int bg_host_gateways(bg_host_addresses *gateways, struct bg_error *err);
/* The name servers of resolv.conf, and those that systemd-resolved forwards to. */
int bg_host_resolvers(bg_host_addresses *resolvers, struct bg_error *err);
