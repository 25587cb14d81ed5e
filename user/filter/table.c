/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "filter/table.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

const struct bg_layout *bg_layout(enum bg_layout_id id)
{
	static const struct bg_layout *const layouts[] = {
		[BG_LAYOUT_BITS] = &bg_layout_bits,
		[BG_LAYOUT_BLOCKS] = &bg_layout_blocks,
		[BG_LAYOUT_COUNTERS] = &bg_layout_counters,
		[BG_LAYOUT_BUCKETS] = &bg_layout_buckets,
	};

#ifdef __x86_64__
	if (id == BG_LAYOUT_BLOCKS && __builtin_cpu_supports("avx2"))
		return &bg_layout_blocks_avx2;
#endif
	return layouts[id];
}

struct bg_table bg_table_plan(enum bg_layout_id id, uint64_t capacity, double rate)
{
	struct bg_table table = {.layout = bg_layout(id), .capacity = capacity};

	table.layout->plan(&table, rate);
	return table;
}

static size_t round_up(size_t value, size_t unit)
{
	return (value + unit - 1) / unit * unit;
}

/* Random reads of a table on small pages spend much of their time in TLB misses. */
static bool wants_huge_pages(size_t size)
{
	return size >= HUGE_PAGE / 2;
}

static uint8_t *map_huge_pages(size_t size)
{
	uint8_t *mapping = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	size_t lead = -(uintptr_t)mapping % HUGE_PAGE;

	if (mapping == MAP_FAILED)
		return NULL;
	if (lead)
		munmap(mapping, lead);
	munmap(mapping + lead + size, HUGE_PAGE - lead);
	madvise(mapping + lead, size, MADV_HUGEPAGE);
	return mapping + lead;
}

bool bg_table_allocate(struct bg_table *table)
{
	size_t size = bg_table_size(table);

	if (wants_huge_pages(size)) {
		table->bytes = map_huge_pages(round_up(size, HUGE_PAGE));
		return table->bytes;
	}
	table->bytes = aligned_alloc(CACHE_LINE, round_up(size, CACHE_LINE));
	return table->bytes && memset(table->bytes, 0, size);
}

void bg_table_release(struct bg_table *table)
{
	size_t size = bg_table_size(table);

	if (wants_huge_pages(size))
		munmap(table->bytes, round_up(size, HUGE_PAGE));
	else
		free(table->bytes);
}

void bg_table_merge_bits(struct bg_table *table, const struct bg_table *other)
{
	uint64_t size = bg_table_size(table), i = 0;
	uint8_t *into = table->bytes;
	const uint8_t *from = other->bytes;

	for (; i + 8 <= size; i += 8)
		bg_store_le64(into + i, bg_load_le64(into + i) | bg_load_le64(from + i));
	for (; i < size; i++)
		into[i] |= from[i];
}
