/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Keeps what the host cannot do without in the overlay, where it outranks every rule. */

#include "base/error.h"
#include "datapath/tables/overlay.h"
#include "host/addresses.h"

struct bg_protected {
	enum bg_rule_kind family;
	struct bg_range range;
	/* An address with two marks has two entries. */
	enum bg_overlay_flag mark;
	/* Such as "a gateway". */
	const char *reason;
};

typedef bg_array(struct bg_protected) bg_protected_array;

struct bg_daemon;

/* Reads the host's addresses, gateways and resolvers. */
int bg_exemptions_scan(struct bg_error *err);
/* Reads what `news` (enum bg_netlink_events) says has changed, and updates the kernel. */
void bg_exemptions_update(struct bg_daemon *daemon, unsigned int news);

/* The connected subnets, less loopback and link-local ones. */
const bg_subnet_array *bg_exemptions_subnets(void);
const bg_protected_array *bg_exemptions_entries(void);
/* Why exactly that prefix is protected, or NULL. */
const char *bg_exemptions_reason(enum bg_rule_kind family, struct bg_range range);

static inline struct bg_overlay_key bg_prefix_key(enum bg_rule_kind family, struct bg_range range)
{
	return bg_overlay_address_key(bg_family_of(family), bg_address_of(range.first),
				      bg_range_prefix_length(family, range));
}
