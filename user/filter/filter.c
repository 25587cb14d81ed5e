/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A filter's life, and what can be asked about it as a whole. */

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "filter/layers.h"

static const char *const kind_names[BG_FILTER_KINDS] = {
	[BG_FILTER_BLOOM] = "bloom",       [BG_FILTER_BLOCKED] = "blocked",
	[BG_FILTER_COUNTING] = "counting", [BG_FILTER_SCALABLE] = "scalable",
	[BG_FILTER_CUCKOO] = "cuckoo",
};

const char *bg_filter_kind_name(enum bg_filter_kind kind)
{
	return (unsigned)kind < BG_FILTER_KINDS ? kind_names[kind] : NULL;
}

int bg_filter_kind_parse(const char *name, enum bg_filter_kind *kind)
{
	for (int i = 0; i < BG_FILTER_KINDS; i++) {
		if (!strcmp(name, kind_names[i])) {
			*kind = i;
			return 0;
		}
	}
	return -EINVAL;
}

bool bg_filter_options_are_valid(const struct bg_filter_options *options)
{
	return bg_filter_kind_name(options->kind) && options->keys <= BG_FILTER_KEYS_MAX &&
	       options->rate >= BG_FILTER_RATE_MIN && options->rate < 1;
}

static void add_to_shape(struct bg_filter_shape *shape, const struct bg_table *layer)
{
	bool cuckoo = layer->layout->id == BG_LAYOUT_BUCKETS;
	double rate = layer->layout->rate(layer->capacity, layer->cells, layer->width);

	shape->bits += bg_table_size(layer) * 8;
	shape->hashes = cuckoo ? 2 : layer->width;
	shape->fingerprint_bits = cuckoo ? layer->width : 0;
	shape->capacity += layer->capacity;
	shape->expected_rate += (1 - shape->expected_rate) * rate;
}

int bg_filter_plan(const struct bg_filter_options *options, struct bg_filter_shape *shape)
{
	struct bg_table layer;

	if (!bg_filter_options_are_valid(options))
		return -EINVAL;
	layer = bg_layer_plan(options, 0);
	*shape = (struct bg_filter_shape){0};
	add_to_shape(shape, &layer);
	return 0;
}

struct bg_filter *bg_filter_allocate(const struct bg_filter_options *options)
{
	size_t layers = options->kind == BG_FILTER_SCALABLE ? BG_LAYERS_MAX : 1;
	struct bg_filter *filter = calloc(1, sizeof(*filter) + layers * sizeof(*filter->layers));

	if (filter)
		filter->options = *options;
	return filter;
}

int bg_filter_new(struct bg_filter **filter, const struct bg_filter_options *options)
{
	uint64_t seed = options->seed;
	struct bg_filter *made;

	if (!bg_filter_options_are_valid(options))
		return -EINVAL;
	while (!seed)
		if (getentropy(&seed, sizeof(seed)))
			return -errno;
	made = bg_filter_allocate(options);
	if (!made || !bg_layers_grow(made)) {
		bg_filter_free(made);
		return -ENOMEM;
	}
	made->options.seed = seed;
	*filter = made;
	return 0;
}

int bg_filter_copy(struct bg_filter **copy, const struct bg_filter *filter)
{
	struct bg_filter *made = bg_filter_allocate(&filter->options);

	if (!made)
		return -ENOMEM;
	for (uint32_t i = 0; i < filter->layer_count; i++) {
		struct bg_table layer = filter->layers[i];

		if (!bg_table_allocate(&layer)) {
			bg_filter_free(made);
			return -ENOMEM;
		}
		memcpy(layer.bytes, filter->layers[i].bytes, bg_table_size(&layer));
		made->layers[made->layer_count++] = layer;
	}
	*copy = made;
	return 0;
}

void bg_filter_free(struct bg_filter *filter)
{
	if (!filter)
		return;
	for (uint32_t i = 0; i < filter->layer_count && !filter->is_view; i++)
		bg_table_release(&filter->layers[i]);
	if (filter->mapping)
		munmap(filter->mapping, filter->mapping_size);
	free(filter);
}

int bg_filter_union(struct bg_filter *filter, const struct bg_filter *other)
{
	struct bg_table *into = filter->layers;
	const struct bg_table *from = other->layers;

	if (filter->is_view)
		return -EROFS;
	if (filter->options.kind == BG_FILTER_SCALABLE || !into->layout->merge)
		return -ENOTSUP;
	if (filter->options.kind != other->options.kind ||
	    filter->options.seed != other->options.seed || into->layout->id != from->layout->id ||
	    into->cells != from->cells || into->width != from->width)
		return -EINVAL;
	into->layout->merge(into, from);
	into->added += from->added;
	return 0;
}

struct bg_filter_info bg_filter_describe(const struct bg_filter *filter)
{
	struct bg_filter_info info = {.options = filter->options, .layers = filter->layer_count};

	for (uint32_t i = 0; i < filter->layer_count; i++) {
		add_to_shape(&info.shape, &filter->layers[i]);
		info.added += filter->layers[i].added;
	}
	return info;
}

struct bg_filter_health bg_filter_measure(const struct bg_filter *filter)
{
	struct bg_filter_health total = {0};
	double size = 0;

	for (uint32_t i = 0; i < filter->layer_count; i++) {
		const struct bg_table *layer = &filter->layers[i];
		struct bg_filter_health health = layer->layout->measure(layer);

		size += bg_table_size(layer);
		total.fill_ratio += health.fill_ratio * bg_table_size(layer);
		total.estimated_keys += health.estimated_keys;
		total.predicted_rate += (1 - total.predicted_rate) * health.predicted_rate;
	}
	total.fill_ratio /= size;
	return total;
}
