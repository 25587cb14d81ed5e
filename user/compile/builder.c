/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "compile/builder.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

void bg_builder_free(struct bg_builder *builder)
{
	if (builder->bytes)
		munmap(builder->bytes, builder->capacity);
	*builder = (struct bg_builder){0};
}

static bool grow(struct bg_builder *builder, size_t wanted)
{
	size_t capacity =
		roundup(wanted + wanted / 2, wanted < HUGE_PAGE ? getpagesize() : HUGE_PAGE);
	void *bytes = builder->bytes
			      ? mremap(builder->bytes, builder->capacity, capacity, MREMAP_MAYMOVE)
			      : mmap(NULL, capacity, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (bytes == MAP_FAILED)
		return false;
	/* Tables are filled in random order. */
	madvise(bytes, capacity, MADV_HUGEPAGE);
	builder->bytes = bytes;
	builder->capacity = capacity;
	return true;
}

int bg_builder_allocate(struct bg_builder *builder, size_t size, uint32_t *offset,
			struct bg_error *err)
{
	size_t start = roundup(builder->size, size < CACHE_LINE ? 8 : CACHE_LINE);
	size_t end = start + size + BG_IMAGE_SLACK;

	if (end > BG_IMAGE_MAX)
		return bg_fail(
			err, -E2BIG,
			"all lists together need more than %d MiB of kernel memory, which is the limit",
			(BG_IMAGE_MAX >> 20) + 1);
	if (end > builder->capacity && !grow(builder, end))
		return bg_fail_memory(err);
	builder->size = start + size;
	*offset = start;
	return 0;
}

void bg_builder_truncate(struct bg_builder *builder, size_t size)
{
	memset(builder->bytes + size, 0, builder->size - size);
	builder->size = size;
}

int bg_builder_add_gate(struct bg_builder *builder, enum bg_gate_id id, struct bg_gate_shape shape,
			uint32_t keys, uint64_t seed, struct bg_error *err)
{
	struct bg_gate gate = {
		.seed = seed, .words = shape.words, .hashes = shape.hashes, .keys = keys};
	int rc = bg_builder_allocate(builder, shape.words * sizeof(uint64_t), &gate.offset, err);

	if (!rc)
		bg_builder_image(builder)->gates[id] = gate;
	return rc;
}

bool bg_builder_accept_gate(struct bg_builder *builder, enum bg_gate_id id, double fill_alarm,
			    struct bg_gate_shape *shape)
{
	struct bg_gate *gate = &bg_builder_image(builder)->gates[id];
	struct bg_gate_health health =
		bg_gate_measure(bg_builder_at(builder, gate->offset), *shape);

	memcpy(&gate->fill_ratio, &health.fill_ratio, sizeof(double));
	memcpy(&gate->predicted_rate, &health.predicted_rate, sizeof(double));
	if (health.fill_ratio <= fill_alarm)
		return true;
	shape->words *= 2;
	return false;
}

struct bg_gate_health bg_image_gate_health(const struct bg_gate *gate)
{
	struct bg_gate_health health;

	memcpy(&health.fill_ratio, &gate->fill_ratio, sizeof(double));
	memcpy(&health.predicted_rate, &gate->predicted_rate, sizeof(double));
	return health;
}
