/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What a filter is made of, and how a scalable one grows. */

#include "filter/table.h"

/* Each layer doubles, so memory runs out before this does. */
enum { BG_LAYERS_MAX = 40 };

struct bg_filter {
	struct bg_filter_options options;
	/* A view's tables are someone else's bytes, or lie in `mapping`. */
	bool is_view;
	void *mapping;
	size_t mapping_size;
	uint32_t layer_count;
	struct bg_table layers[];
};

/* A filter with room for its layers, and none of them yet. */
struct bg_filter *bg_filter_allocate(const struct bg_filter_options *options);
bool bg_filter_options_are_valid(const struct bg_filter_options *options);
/* Returns `code`, and gives `reason` the fault or, without one, the text of the code. */
int bg_filter_refuse(int code, const char *fault, const char **reason);

bool bg_kind_has_layout(enum bg_filter_kind kind, uint64_t layout);
/* The table that a filter with these options has at `index`, without its bytes. */
struct bg_table bg_layer_plan(const struct bg_filter_options *options, uint32_t index);
/* Appends the next layer. */
bool bg_layers_grow(struct bg_filter *filter);

/* For scalable filters, as in struct bg_layout. */
bool bg_layers_add(struct bg_filter *filter, uint64_t hash);
bool bg_layers_contain(const struct bg_filter *filter, uint64_t hash);
size_t bg_layers_add_many(struct bg_filter *filter, struct bg_batch batch);
size_t bg_layers_contain_many(const struct bg_filter *filter, struct bg_batch batch, bool *found);
