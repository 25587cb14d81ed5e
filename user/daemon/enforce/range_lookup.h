/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The verdict on a prefix or range, from the verdicts of its addresses. */

#include "daemon/enforce/lookup.h"

struct bg_range_verdict {
	bg_verdict verdict;
	/* An address in the range that has this verdict. */
	bg_u128 address;
};

struct bg_range_verdict bg_range_mildest(struct bg_lookup *lookup, const struct bg_rule *key);
/* A ban's verdict if any address would get it, and otherwise the weakest allow. */
struct bg_range_verdict bg_range_if_banned(struct bg_lookup *lookup, const struct bg_rule *key);
