/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "filter/layers.h"

#include <math.h>

#include "filter/hash.h"

/* Layer i gets rate * (1 - r) * r^i, and these add up to less than the rate. */
#define TIGHTENING 0.875
/* Blocks are worth this much more memory, since they need one read a key. */
#define BLOCKS_PREMIUM 1.4

static const enum bg_layout_id layouts[BG_FILTER_KINDS] = {
	[BG_FILTER_BLOOM] = BG_LAYOUT_BITS,        [BG_FILTER_BLOCKED] = BG_LAYOUT_BLOCKS,
	[BG_FILTER_COUNTING] = BG_LAYOUT_COUNTERS, [BG_FILTER_SCALABLE] = BG_LAYOUT_BLOCKS,
	[BG_FILTER_CUCKOO] = BG_LAYOUT_BUCKETS,
};

bool bg_kind_has_layout(enum bg_filter_kind kind, uint64_t layout)
{
	return layout == layouts[kind] || (kind == BG_FILTER_SCALABLE && layout == BG_LAYOUT_BITS);
}

static struct bg_table plan_scalable(const struct bg_filter_options *options, uint32_t index)
{
	uint64_t capacity = fmin(ldexp(options->keys, index), BG_FILTER_KEYS_MAX);
	double rate = options->rate * (1 - TIGHTENING) * pow(TIGHTENING, index);
	struct bg_table bits = bg_table_plan(BG_LAYOUT_BITS, capacity, rate);
	struct bg_table blocks = bg_table_plan(BG_LAYOUT_BLOCKS, capacity, rate);

	return bg_table_size(&blocks) <= BLOCKS_PREMIUM * bg_table_size(&bits) ? blocks : bits;
}

struct bg_table bg_layer_plan(const struct bg_filter_options *options, uint32_t index)
{
	struct bg_filter_options some = *options;

	some.keys = some.keys ?: 1;
	if (some.kind == BG_FILTER_SCALABLE)
		return plan_scalable(&some, index);
	return bg_table_plan(layouts[some.kind], some.keys, some.rate);
}

bool bg_layers_grow(struct bg_filter *filter)
{
	struct bg_table layer;

	if (filter->layer_count == BG_LAYERS_MAX)
		return false;
	layer = bg_layer_plan(&filter->options, filter->layer_count);
	if (!bg_table_allocate(&layer))
		return false;
	filter->layers[filter->layer_count++] = layer;
	return true;
}

/* Newest first, because that layer has the most keys. */
static bool any_contains(const struct bg_table *layers, uint32_t layer_count, uint64_t hash)
{
	while (layer_count--)
		if (layers[layer_count].layout->contains(&layers[layer_count], hash))
			return true;
	return false;
}

bool bg_layers_contain(const struct bg_filter *filter, uint64_t hash)
{
	return any_contains(filter->layers, filter->layer_count, hash);
}

/* Skips a key that the layers from `first` on seem to hold, so that repeats take no room. */
static bool add_unless_held(struct bg_filter *filter, uint32_t first, uint64_t hash)
{
	struct bg_table *newest = &filter->layers[filter->layer_count - 1];

	if (any_contains(filter->layers + first, filter->layer_count - first, hash))
		return true;
	if (newest->added >= newest->capacity) {
		if (!bg_layers_grow(filter))
			return false;
		newest++;
	}
	newest->added++;
	return newest->layout->add(newest, hash);
}

bool bg_layers_add(struct bg_filter *filter, uint64_t hash)
{
	return add_unless_held(filter, 0, hash);
}

/* Hashes the keys from `first` on once, for all the layers. Returns how many fit in a chunk. */
BG_FLAT static size_t hash_chunk(struct bg_batch batch, size_t first, uint64_t *hashes)
{
	size_t count = bg_chunk_of(batch.count - first);

	for (size_t i = 0; i < count; i++)
		hashes[i] = bg_batch_hash(batch, first + i);
	return count;
}

static size_t find_chunk(const struct bg_filter *filter, const uint64_t *hashes, size_t count,
			 bool *found)
{
	uint64_t doubtful[BG_CHUNK];
	uint16_t owners[BG_CHUNK];
	bool in_layer[BG_CHUNK];
	size_t left = count;

	memset(found, true, count);
	for (size_t i = 0; i < count; i++)
		owners[i] = i;
	for (uint32_t index = filter->layer_count; index-- && left;) {
		const struct bg_table *layer = &filter->layers[index];
		struct bg_batch batch = {BG_BATCH_HASHES, hashes, left};
		size_t kept = 0;

		if (!layer->layout->contains_many(layer, batch, in_layer))
			continue;
		for (size_t i = 0; i < left; i++) {
			doubtful[kept] = hashes[i];
			owners[kept] = owners[i];
			kept += !in_layer[i];
		}
		hashes = doubtful;
		left = kept;
	}
	for (size_t i = 0; i < left; i++)
		found[owners[i]] = false;
	return count - left;
}

size_t bg_layers_contain_many(const struct bg_filter *filter, struct bg_batch batch, bool *found)
{
	uint64_t hashes[BG_CHUNK];
	size_t total = 0;

	for (size_t first = 0; first < batch.count; first += BG_CHUNK)
		total +=
			find_chunk(filter, hashes, hash_chunk(batch, first, hashes), found + first);
	return total;
}

size_t bg_layers_add_many(struct bg_filter *filter, struct bg_batch batch)
{
	uint64_t hashes[BG_CHUNK];
	bool held[BG_CHUNK];

	for (size_t first = 0; first < batch.count; first += BG_CHUNK) {
		size_t count = hash_chunk(batch, first, hashes);
		uint32_t newest = filter->layer_count - 1;

		/* The lookup also brings what the adds will touch into the cache. */
		find_chunk(filter, hashes, count, held);
		for (size_t i = 0; i < count; i++)
			if (!held[i] && !add_unless_held(filter, newest, hashes[i]))
				return first + i;
	}
	return batch.count;
}
