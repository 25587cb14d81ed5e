/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The bytes of an image while it grows. */

#include "base/error.h"
#include "datapath/tables/image.h"
#include "filter/gate.h"

struct bg_builder {
	char *bytes;
	size_t size, capacity;
};

void bg_builder_free(struct bg_builder *builder);

/* Appends zeroes, aligned to a cache line if they fill one. Pointers into the image go stale. */
int bg_builder_allocate(struct bg_builder *builder, size_t size, uint32_t *offset,
			struct bg_error *err);
/* Gives back everything from `size` on. */
void bg_builder_truncate(struct bg_builder *builder, size_t size);

static inline struct bg_image *bg_builder_image(const struct bg_builder *builder)
{
	return (struct bg_image *)builder->bytes;
}

static inline void *bg_builder_at(const struct bg_builder *builder, size_t offset)
{
	return builder->bytes + offset;
}

/* Allocates an empty gate and describes it in the header. */
int bg_builder_add_gate(struct bg_builder *builder, enum bg_gate_id id, struct bg_gate_shape shape,
			uint32_t keys, uint64_t seed, struct bg_error *err);
/* Records the health of a filled gate. Above the alarm, doubles `shape` and returns false. */
bool bg_builder_accept_gate(struct bg_builder *builder, enum bg_gate_id id, double fill_alarm,
			    struct bg_gate_shape *shape);
struct bg_gate_health bg_image_gate_health(const struct bg_gate *gate);
