/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Adding, finding and removing keys: hashing, and the hand-over to the tables. */

#include <errno.h>

#include "filter/hash.h"
#include "filter/layers.h"

static bool is_scalable(const struct bg_filter *filter)
{
	return filter->options.kind == BG_FILTER_SCALABLE;
}

static int refusal(const struct bg_filter *filter)
{
	if (filter->is_view)
		return -EROFS;
	return is_scalable(filter) ? -ENOMEM : -ENOSPC;
}

static int add_hash(struct bg_filter *filter, uint64_t hash)
{
	struct bg_table *table = filter->layers;

	if (filter->is_view)
		return refusal(filter);
	if (is_scalable(filter))
		return bg_layers_add(filter, hash) ? 0 : refusal(filter);
	if (!table->layout->add(table, hash))
		return refusal(filter);
	table->added++;
	return 0;
}

static bool contains_hash(const struct bg_filter *filter, uint64_t hash)
{
	if (filter->layer_count > 1)
		return bg_layers_contain(filter, hash);
	return filter->layers->layout->contains(filter->layers, hash);
}

static int remove_hash(struct bg_filter *filter, uint64_t hash)
{
	struct bg_table *table = filter->layers;

	if (is_scalable(filter) || !table->layout->remove)
		return -ENOTSUP;
	if (filter->is_view)
		return refusal(filter);
	if (!table->layout->contains(table, hash))
		return -ENOENT;
	table->layout->remove(table, hash);
	table->added -= table->added > 0;
	return 0;
}

int bg_filter_add(struct bg_filter *filter, const void *key, size_t length)
{
	return add_hash(filter, bg_hash_bytes(key, length, filter->options.seed));
}

int bg_filter_add_u64(struct bg_filter *filter, uint64_t key)
{
	return add_hash(filter, bg_hash_u64(key, filter->options.seed));
}

bool bg_filter_contains(const struct bg_filter *filter, const void *key, size_t length)
{
	return contains_hash(filter, bg_hash_bytes(key, length, filter->options.seed));
}

bool bg_filter_contains_u64(const struct bg_filter *filter, uint64_t key)
{
	return contains_hash(filter, bg_hash_u64(key, filter->options.seed));
}

int bg_filter_remove(struct bg_filter *filter, const void *key, size_t length)
{
	return remove_hash(filter, bg_hash_bytes(key, length, filter->options.seed));
}

int bg_filter_remove_u64(struct bg_filter *filter, uint64_t key)
{
	return remove_hash(filter, bg_hash_u64(key, filter->options.seed));
}

static int add_batch(struct bg_filter *filter, struct bg_batch batch, size_t *added)
{
	struct bg_table *table = filter->layers;
	size_t done;

	batch.seed = filter->options.seed;
	if (filter->is_view)
		done = 0;
	else if (is_scalable(filter))
		done = bg_layers_add_many(filter, batch);
	else
		table->added += done = table->layout->add_many(table, batch);
	if (added)
		*added = done;
	return done < batch.count ? refusal(filter) : 0;
}

static size_t find_batch(const struct bg_filter *filter, struct bg_batch batch, bool *found)
{
	batch.seed = filter->options.seed;
	if (!batch.count)
		return 0;
	if (filter->layer_count > 1)
		return bg_layers_contain_many(filter, batch, found);
	return filter->layers->layout->contains_many(filter->layers, batch, found);
}

int bg_filter_add_many(struct bg_filter *filter, const struct bg_filter_key *keys, size_t count,
		       size_t *added)
{
	return add_batch(filter, (struct bg_batch){BG_BATCH_STRINGS, keys, count}, added);
}

int bg_filter_add_many_u64(struct bg_filter *filter, const uint64_t *keys, size_t count,
			   size_t *added)
{
	return add_batch(filter, (struct bg_batch){BG_BATCH_INTEGERS, keys, count}, added);
}

size_t bg_filter_contains_many(const struct bg_filter *filter, const struct bg_filter_key *keys,
			       size_t count, bool *found)
{
	return find_batch(filter, (struct bg_batch){BG_BATCH_STRINGS, keys, count}, found);
}

size_t bg_filter_contains_many_u64(const struct bg_filter *filter, const uint64_t *keys,
				   size_t count, bool *found)
{
	return find_batch(filter, (struct bg_batch){BG_BATCH_INTEGERS, keys, count}, found);
}
