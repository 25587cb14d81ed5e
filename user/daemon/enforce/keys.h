/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The overlay's keys for rules. */

#include "compile/names.h"
#include "datapath/tables/overlay.h"

static inline struct bg_overlay_key bg_prefix_key(enum bg_rule_kind family, struct bg_range range)
{
	return bg_overlay_address_key(bg_family_of(family), bg_address_of(range.first),
				      bg_range_prefix_length(family, range));
}

static inline struct bg_overlay_key bg_rule_overlay_key(const __u64 secret[4],
							const struct bg_rule *rule)
{
	return bg_rule_is_address(rule) ? bg_prefix_key(rule->kind, rule->range)
					: bg_name_overlay_key(secret, rule);
}
