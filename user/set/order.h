/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Keys in the order of the database, where visiting them in turn touches each page once. */

#include "bloomgate/filter.h"

struct bg_ordered_key {
	/* The first eight bytes, which settle most comparisons without a read of the key. */
	uint64_t start;
	const void *data;
	uint32_t length;
	/* The caller's own. */
	uint32_t tag;
};

struct bg_ordered_key bg_ordered_key(struct bg_filter_key key, uint32_t tag);
void bg_order_keys(struct bg_ordered_key *keys, size_t count);

static inline struct bg_filter_key bg_plain_key(struct bg_ordered_key key)
{
	return (struct bg_filter_key){key.data, key.length};
}
