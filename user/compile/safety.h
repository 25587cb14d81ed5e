/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What a drop or flag list loses unless it is pushed as is. */

#include "base/array.h"
#include "datapath/base/address.h"
#include "store/segment.h"

/* One of our addresses, and the connected subnet around it. */
struct bg_subnet {
	enum bg_rule_kind family;
	bg_u128 address;
	struct bg_range range;
};

struct bg_subnets {
	const struct bg_subnet *items;
	size_t count;
};

enum bg_exclusion_reason {
	BG_EXCLUDED_DEFAULT_ROUTE,
	BG_EXCLUDED_PRIVATE_BLOCK,
	BG_EXCLUDED_CONNECTED_SUBNET,
	BG_EXCLUDED_PUBLIC_SUFFIX,
};

struct bg_exclusion {
	enum bg_exclusion_reason reason;
	struct bg_range range;
};

const char *bg_exclusion_reason_text(enum bg_exclusion_reason reason);

/* The nth block that this rule loses, in no order. False past the last. Start `*cursor` at 0. */
bool bg_range_next_exclusion(enum bg_rule_kind family, struct bg_range rule,
			     struct bg_subnets subnets, size_t *cursor, struct bg_exclusion *loss);

/* Whether the rule loses all of `part`, which for a name is all of the rule. */
bool bg_rule_is_excluded(const struct bg_rule *rule, struct bg_range part,
			 struct bg_subnets subnets, struct bg_exclusion *loss);

/* A name under which anyone can register, by ICANN's part of the list, or any top-level name. */
bool bg_is_public_suffix(const char *name, size_t length);

static inline enum bg_family bg_family_of(enum bg_rule_kind kind)
{
	return kind == BG_RULE_IPV4 ? BG_IPV4 : BG_IPV6;
}

static inline enum bg_rule_kind bg_kind_of(enum bg_family family)
{
	return family == BG_IPV4 ? BG_RULE_IPV4 : BG_RULE_IPV6;
}

static inline struct bg_address bg_address_of(bg_u128 number)
{
	return (struct bg_address){number >> 64, number};
}

static inline bg_u128 bg_number_of(struct bg_address address)
{
	return (bg_u128)address.high << 64 | address.low;
}

static inline bg_u128 bg_highest_address(enum bg_rule_kind family)
{
	return family == BG_RULE_IPV4 ? UINT32_MAX : ~(bg_u128)0;
}

static inline bool bg_range_covers(struct bg_range outer, struct bg_range inner)
{
	return outer.first <= inner.first && inner.last <= outer.last;
}
