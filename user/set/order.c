/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "set/order.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct bg_ordered_key bg_ordered_key(struct bg_filter_key key, uint32_t tag)
{
	uint64_t start = 0;

	memcpy(&start, key.data, MIN(key.length, sizeof(start)));
	return (struct bg_ordered_key){be64toh(start), key.data, key.length, tag};
}

static int compare(const void *left, const void *right)
{
	const struct bg_ordered_key *one = left, *other = right;

	if (one->start != other->start)
		return one->start < other->start ? -1 : 1;
	return memcmp(one->data, other->data, MIN(one->length, other->length))
		       ?: (one->length > other->length) - (one->length < other->length);
}

void bg_order_keys(struct bg_ordered_key *keys, size_t count)
{
	qsort(keys, count, sizeof(*keys), compare);
}
