/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The stored form: a header, a record for each layer, then each layer's bytes at the next multiple
 * of 64. Every field is a little-endian 64-bit word. docs/library.md lists them.
 */

#include <errno.h>
#include <unistd.h>

#include "filter/hash.h"
#include "filter/layers.h"

#define MAGIC "bgfilter"

enum { VERSION = 1, ALIGNMENT = 64 };

enum header_field {
	HEADER_MAGIC,
	HEADER_VERSION,
	/* Covers the fields after it and the layers' records. */
	HEADER_CHECKSUM,
	HEADER_KIND,
	HEADER_KEYS,
	HEADER_RATE,
	HEADER_SEED,
	HEADER_LAYERS,
	HEADER_FIELDS,
};

enum layer_field {
	LAYER_LAYOUT,
	LAYER_CELLS,
	LAYER_WIDTH,
	LAYER_CAPACITY,
	LAYER_ADDED,
	LAYER_CHECKSUM,
	LAYER_FIELDS,
};

union rate_bits {
	double rate;
	uint64_t bits;
};

static const uint8_t padding[ALIGNMENT];

/* Also the offset of the record of layer `layer_count`. */
static size_t head_size(size_t layer_count)
{
	return (HEADER_FIELDS + layer_count * LAYER_FIELDS) * sizeof(uint64_t);
}

static uint64_t head_checksum(const uint8_t *head, size_t layer_count)
{
	size_t start = (HEADER_CHECKSUM + 1) * sizeof(uint64_t);

	return XXH3_64bits(head + start, head_size(layer_count) - start);
}

static uint64_t layer_checksum(const struct bg_table *layer)
{
	return XXH3_64bits(layer->bytes, bg_table_size(layer));
}

static size_t padding_at(size_t offset)
{
	return -offset % ALIGNMENT;
}

static uint64_t get(const uint8_t *record, size_t field)
{
	return bg_load_le64(record + field * sizeof(uint64_t));
}

static void put(uint8_t *record, size_t field, uint64_t value)
{
	bg_store_le64(record + field * sizeof(uint64_t), value);
}

static void encode_head(const struct bg_filter *filter, uint8_t *head)
{
	put(head, HEADER_MAGIC, bg_load_le64(MAGIC));
	put(head, HEADER_VERSION, VERSION);
	put(head, HEADER_KIND, filter->options.kind);
	put(head, HEADER_KEYS, filter->options.keys);
	put(head, HEADER_RATE, (union rate_bits){filter->options.rate}.bits);
	put(head, HEADER_SEED, filter->options.seed);
	put(head, HEADER_LAYERS, filter->layer_count);
	for (uint32_t i = 0; i < filter->layer_count; i++) {
		const struct bg_table *layer = &filter->layers[i];
		uint8_t *record = head + head_size(i);

		put(record, LAYER_LAYOUT, layer->layout->id);
		put(record, LAYER_CELLS, layer->cells);
		put(record, LAYER_WIDTH, layer->width);
		put(record, LAYER_CAPACITY, layer->capacity);
		put(record, LAYER_ADDED, layer->added);
		put(record, LAYER_CHECKSUM, layer_checksum(layer));
	}
	put(head, HEADER_CHECKSUM, head_checksum(head, filter->layer_count));
}

typedef int byte_sink(void *target, const uint8_t *bytes, size_t size);

static int encode(const struct bg_filter *filter, byte_sink *sink, void *target)
{
	uint8_t head[(HEADER_FIELDS + BG_LAYERS_MAX * LAYER_FIELDS) * sizeof(uint64_t)];
	size_t offset = head_size(filter->layer_count);
	int result;

	encode_head(filter, head);
	result = sink(target, head, offset);
	for (uint32_t i = 0; i < filter->layer_count && !result; i++) {
		const struct bg_table *layer = &filter->layers[i];

		result = sink(target, padding, padding_at(offset))
				 ?: sink(target, layer->bytes, bg_table_size(layer));
		offset += padding_at(offset) + bg_table_size(layer);
	}
	return result;
}

size_t bg_filter_stored_size(const struct bg_filter *filter)
{
	size_t size = head_size(filter->layer_count);

	for (uint32_t i = 0; i < filter->layer_count; i++)
		size += padding_at(size) + bg_table_size(&filter->layers[i]);
	return size;
}

static int to_memory(void *target, const uint8_t *bytes, size_t size)
{
	void **next = target;

	*next = mempcpy(*next, bytes, size);
	return 0;
}

void bg_filter_store(const struct bg_filter *filter, void *buffer)
{
	encode(filter, to_memory, &buffer);
}

static int to_descriptor(void *target, const uint8_t *bytes, size_t size)
{
	for (ssize_t step; size; bytes += step, size -= step) {
		do
			step = write(*(int *)target, bytes, size);
		while (step < 0 && errno == EINTR);
		if (step < 0)
			return -errno;
	}
	return 0;
}

int bg_filter_write(const struct bg_filter *filter, int fd)
{
	return encode(filter, to_descriptor, &fd);
}

/* The decoders return what is wrong, or NULL. */

static const char *decode_header(const uint8_t *bytes, size_t size,
				 struct bg_filter_options *options)
{
	uint64_t layer_count;

	if (size < sizeof(uint64_t) || get(bytes, HEADER_MAGIC) != bg_load_le64(MAGIC))
		return "it is not a bloomgate filter";
	if (size < head_size(0))
		return "it is cut short";
	if (get(bytes, HEADER_VERSION) != VERSION)
		return "its format version is not supported";
	layer_count = get(bytes, HEADER_LAYERS);
	if (!layer_count || layer_count > BG_LAYERS_MAX)
		return "its header is damaged";
	if (size < head_size(layer_count))
		return "it is cut short";
	if (get(bytes, HEADER_CHECKSUM) != head_checksum(bytes, layer_count))
		return "its header is damaged";
	*options = (struct bg_filter_options){
		.kind = get(bytes, HEADER_KIND),
		.keys = get(bytes, HEADER_KEYS),
		.rate = (union rate_bits){.bits = get(bytes, HEADER_RATE)}.rate,
		.seed = get(bytes, HEADER_SEED),
	};
	if (get(bytes, HEADER_KIND) >= BG_FILTER_KINDS || !bg_filter_options_are_valid(options) ||
	    (layer_count > 1 && options->kind != BG_FILTER_SCALABLE))
		return "its header describes an impossible filter";
	return NULL;
}

static bool decode_layer(const uint8_t *record, enum bg_filter_kind kind, struct bg_table *layer)
{
	uint64_t layout = get(record, LAYER_LAYOUT), width = get(record, LAYER_WIDTH);

	if (!bg_kind_has_layout(kind, layout) || !width || width > BG_HASHES_MAX)
		return false;
	*layer = (struct bg_table){
		.layout = bg_layout(layout),
		.cells = get(record, LAYER_CELLS),
		.width = width,
		.capacity = get(record, LAYER_CAPACITY),
		.added = get(record, LAYER_ADDED),
	};
	return layer->cells && layer->cells <= BG_CELLS_MAX && bg_table_size(layer);
}

static const char *decode_layers(const uint8_t *bytes, size_t size, struct bg_filter *filter)
{
	size_t offset = head_size(filter->layer_count);

	for (uint32_t i = 0; i < filter->layer_count; i++) {
		const uint8_t *record = bytes + head_size(i);
		struct bg_table *layer = &filter->layers[i];
		size_t gap = padding_at(offset);

		if (!decode_layer(record, filter->options.kind, layer))
			return "its header describes an impossible filter";
		if (gap + bg_table_size(layer) > size - offset)
			return "it is cut short";
		layer->bytes = (uint8_t *)bytes + offset + gap;
		if (memcmp(bytes + offset, padding, gap) ||
		    get(record, LAYER_CHECKSUM) != layer_checksum(layer))
			return "its contents do not match their checksum";
		offset += gap + bg_table_size(layer);
	}
	return offset < size ? "it has extra bytes at its end" : NULL;
}

int bg_filter_view(struct bg_filter **filter, const void *bytes, size_t size, const char **reason)
{
	struct bg_filter_options options;
	const char *fault = decode_header(bytes, size, &options);
	struct bg_filter *view;

	if (fault)
		return bg_filter_refuse(-EBADMSG, fault, reason);
	view = bg_filter_allocate(&options);
	if (!view)
		return bg_filter_refuse(-ENOMEM, NULL, reason);
	view->is_view = true;
	view->layer_count = get(bytes, HEADER_LAYERS);
	fault = decode_layers(bytes, size, view);
	if (fault) {
		bg_filter_free(view);
		return bg_filter_refuse(-EBADMSG, fault, reason);
	}
	*filter = view;
	return 0;
}
