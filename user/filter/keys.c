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

/* Hashes keys[first] and those after it, of one of the two types of array. */
typedef void batch_hasher(const void *keys, size_t first, size_t count, uint64_t seed,
			  uint64_t *hashes);

__attribute__((flatten)) static void hash_strings(const void *keys, size_t first, size_t count,
						  uint64_t seed, uint64_t *hashes)
{
	const struct bg_filter_key *strings = (const struct bg_filter_key *)keys + first;

	for (size_t i = 0; i < count; i++)
		hashes[i] = bg_hash_bytes(strings[i].data, strings[i].length, seed);
}

static void hash_integers(const void *keys, size_t first, size_t count, uint64_t seed,
			  uint64_t *hashes)
{
	const uint64_t *integers = (const uint64_t *)keys + first;

	for (size_t i = 0; i < count; i++)
		hashes[i] = bg_hash_u64(integers[i], seed);
}

static size_t chunk_of(size_t left)
{
	return left < BG_CHUNK ? left : BG_CHUNK;
}

static size_t add_hashes(struct bg_filter *filter, const uint64_t *hashes, size_t count)
{
	struct bg_table *table = filter->layers;

	if (filter->is_view)
		return 0;
	if (is_scalable(filter))
		return bg_layers_add_many(filter, hashes, count);
	count = table->layout->add_many(table, hashes, count);
	table->added += count;
	return count;
}

static int add_batch(struct bg_filter *filter, batch_hasher *hash, const void *keys, size_t count,
		     size_t *added)
{
	uint64_t hashes[BG_CHUNK];
	size_t done = 0;

	while (done < count) {
		size_t chunk = chunk_of(count - done), taken;

		hash(keys, done, chunk, filter->options.seed, hashes);
		taken = add_hashes(filter, hashes, chunk);
		done += taken;
		if (taken < chunk)
			break;
	}
	if (added)
		*added = done;
	return done < count ? refusal(filter) : 0;
}

static size_t find_batch(const struct bg_filter *filter, batch_hasher *hash, const void *keys,
			 size_t count, bool *found)
{
	const struct bg_table *table = filter->layers;
	uint64_t hashes[BG_CHUNK];
	size_t total = 0;

	for (size_t done = 0; done < count; done += BG_CHUNK) {
		size_t chunk = chunk_of(count - done);

		hash(keys, done, chunk, filter->options.seed, hashes);
		if (filter->layer_count > 1)
			total += bg_layers_contain_many(filter, hashes, chunk, found + done);
		else
			total += table->layout->contains_many(table, hashes, chunk, found + done);
	}
	return total;
}

int bg_filter_add_many(struct bg_filter *filter, const struct bg_filter_key *keys, size_t count,
		       size_t *added)
{
	return add_batch(filter, hash_strings, keys, count, added);
}

int bg_filter_add_many_u64(struct bg_filter *filter, const uint64_t *keys, size_t count,
			   size_t *added)
{
	return add_batch(filter, hash_integers, keys, count, added);
}

size_t bg_filter_contains_many(const struct bg_filter *filter, const struct bg_filter_key *keys,
			       size_t count, bool *found)
{
	return find_batch(filter, hash_strings, keys, count, found);
}

size_t bg_filter_contains_many_u64(const struct bg_filter *filter, const uint64_t *keys,
				   size_t count, bool *found)
{
	return find_batch(filter, hash_integers, keys, count, found);
}
