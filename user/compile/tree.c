/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Writes the intervals of one family, and the directory and tree that image.h describes. */

#include "compile/addresses.h"
#include "datapath/tables/address_lookup.h"

enum {
	/* Up to this many intervals are searched; more get a node of their own. */
	SEARCHED_INTERVALS = 8,
	/* A small tree can afford to leave most branches with nothing to search. */
	ROOMY_INTERVALS = 1 << 17,
	/* The most that a row of the directory gets. */
	ROOMY_CELLS_PER_INTERVAL = 8,
};

struct tree {
	struct bg_builder *builder;
	enum bg_family family;
	const bg_intervals *intervals;
	uint32_t intervals_offset;
	struct bg_error *err;
};

/* Interval 0 covers the addresses before the first real one. */
static struct bg_interval interval_at(const struct tree *tree, size_t i)
{
	return i ? tree->intervals->items[i - 1] : (struct bg_interval){0};
}

static uint64_t key_at(const struct tree *tree, size_t i)
{
	return bg_tree_key(tree->family, interval_at(tree, i).start);
}

static struct bg_tree_node plan_node(const struct tree *tree, size_t first, size_t last)
{
	size_t count = last - first;
	uint64_t most = tree->intervals->count <= ROOMY_INTERVALS ? 2 * count : count / 2;
	uint64_t low = key_at(tree, first + 1), high = key_at(tree, last);
	struct bg_tree_node node = {0};

	while ((high >> node.shift) - (low >> node.shift) >= most)
		node.shift++;
	/* Aligned, so that a prefix fills whole branches. */
	node.base = low >> node.shift << node.shift;
	node.last = ((high - node.base) >> node.shift) + 2;
	return node;
}

static int make_branch(const struct tree *tree, size_t first, size_t last, int depth,
		       struct bg_tree_branch *branch);

/*
 * Moves `*at` over the intervals that start in a span of 2^shift keys. Returns the interval that is
 * in force where the span begins.
 */
static size_t cross_span(const struct tree *tree, size_t *at, size_t last, uint64_t lowest,
			 uint32_t shift)
{
	size_t entering = *at;

	while (*at < last && !((key_at(tree, *at + 1) - lowest) >> shift)) {
		++*at;
		if (key_at(tree, *at) == lowest &&
		    (tree->family == BG_IPV4 || !interval_at(tree, *at).start.low))
			entering = *at;
	}
	return entering;
}

static int make_node(const struct tree *tree, size_t first, size_t last, int depth,
		     uint32_t *offset)
{
	struct bg_tree_node node = plan_node(tree, first, last);
	size_t at = first;
	int rc = bg_builder_allocate(tree->builder,
				     sizeof(node) + (node.last + 1) * sizeof(struct bg_tree_branch),
				     offset, tree->err);

	if (rc)
		return rc;
	*(struct bg_tree_node *)bg_builder_at(tree->builder, *offset) = node;
	for (uint64_t index = 0; !rc && index <= node.last; index++) {
		uint64_t lowest = node.base + ((index - 1) << node.shift);
		struct bg_tree_branch branch = {0};
		size_t entering = index ? cross_span(tree, &at, last, lowest, node.shift) : at;

		rc = make_branch(tree, entering, at, depth + 1, &branch);
		((struct bg_tree_branch *)bg_builder_at(tree->builder,
							*offset + sizeof(node)))[index] = branch;
	}
	return rc;
}

/* Interval `first` is in force where the branch begins, and those up to `last` start within it. */
static int make_branch(const struct tree *tree, size_t first, size_t last, int depth,
		       struct bg_tree_branch *branch)
{
	if (first == last) {
		*branch = (struct bg_tree_branch){interval_at(tree, first).class, 0};
		return 0;
	}
	if (last - first < SEARCHED_INTERVALS || depth == BG_TREE_DEPTH ||
	    key_at(tree, first + 1) == key_at(tree, last)) {
		*branch = (struct bg_tree_branch){tree->intervals_offset +
							  first * bg_interval_size(tree->family),
						  last - first + 1};
		return 0;
	}
	branch->intervals = BG_BRANCH_TO_NODE;
	return make_node(tree, first, last, depth, &branch->target);
}

static int make_cell(const struct tree *tree, size_t first, size_t last, uint32_t *cell)
{
	struct bg_tree_branch branch = {0};
	uint32_t offset;
	int rc;

	*cell = interval_at(tree, first).class;
	if (first == last)
		return 0;
	rc = bg_builder_allocate(tree->builder, sizeof(branch), &offset, tree->err)
		     ?: make_branch(tree, first, last, 0, &branch);
	if (rc)
		return rc;
	*(struct bg_tree_branch *)bg_builder_at(tree->builder, offset) = branch;
	*cell = BG_CELL_TO_BRANCH | offset;
	return 0;
}

static uint32_t row_shift(const struct tree *tree)
{
	return bg_key_bits(tree->family) - bg_row_bits(tree->family);
}

/* Enough bits that every interval starts a cell, as far as the number of intervals pays for them.
 */
static uint32_t cell_bits(const struct tree *tree, size_t first, size_t last)
{
	size_t most = (last - first) *
		      (tree->intervals->count <= ROOMY_INTERVALS ? ROOMY_CELLS_PER_INTERVAL : 1);
	uint64_t starts = 0;
	uint32_t bits = 1;

	for (size_t i = first + 1; i <= last; i++)
		starts |= key_at(tree, i);
	while ((2ULL << bits) <= most && starts << (64 - row_shift(tree) + bits - 1) << 1)
		bits++;
	return bits;
}

static int make_row(const struct tree *tree, uint64_t lowest, size_t first, size_t last,
		    uint32_t *row)
{
	uint32_t bits = cell_bits(tree, first, last), shift = row_shift(tree) - bits, offset = 0;
	int rc = bg_builder_allocate(tree->builder, sizeof(uint32_t) << bits, &offset, tree->err);
	size_t at = first;

	for (uint64_t index = 0; !rc && index < 1ULL << bits; index++) {
		size_t entering = cross_span(tree, &at, last, lowest + (index << shift), shift);
		uint32_t cell;

		rc = make_cell(tree, entering, at, &cell);
		((uint32_t *)bg_builder_at(tree->builder, offset))[index] = cell;
	}
	*row = offset / 8 << BG_ROW_SHIFT_BITS | (64 - bits);
	return rc;
}

static int make_directory(const struct tree *tree, uint32_t *offset)
{
	uint64_t rows = 1ULL << bg_row_bits(tree->family);
	int rc = bg_builder_allocate(tree->builder, rows * sizeof(uint32_t), offset, tree->err);
	size_t at = 0, previous = SIZE_MAX;
	uint32_t row = 0;

	for (uint64_t index = 0; !rc && index < rows; index++) {
		uint64_t lowest = index << row_shift(tree);
		size_t entering =
			cross_span(tree, &at, tree->intervals->count, lowest, row_shift(tree));

		/* Rows that lie within the same interval share their cells. */
		if (at != previous)
			rc = make_row(tree, lowest, entering, at, &row);
		previous = entering;
		((uint32_t *)bg_builder_at(tree->builder, *offset))[index] = row;
	}
	return rc;
}

static void store_interval(void *place, enum bg_family family, struct bg_interval interval)
{
	if (family == BG_IPV4)
		*(struct bg_interval4 *)place =
			(struct bg_interval4){interval.start.low, interval.class};
	else
		*(struct bg_interval6 *)place =
			(struct bg_interval6){interval.start, interval.class};
}

int bg_compile_tree(struct bg_builder *builder, enum bg_family family, const bg_intervals *ranges,
		    struct bg_error *err)
{
	struct tree tree = {builder, family, ranges, 0, err};
	uint32_t rows = 0;
	int rc;

	if (!ranges->count)
		return 0;
	rc = bg_builder_allocate(builder, (ranges->count + 1) * bg_interval_size(family),
				 &tree.intervals_offset, err);
	if (rc)
		return rc;
	for (size_t i = 1; i <= ranges->count; i++)
		store_interval(bg_builder_at(builder,
					     tree.intervals_offset + i * bg_interval_size(family)),
			       family, interval_at(&tree, i));
	rc = make_directory(&tree, &rows);
	bg_builder_image(builder)->addresses[family].rows_offset = rows;
	bg_builder_image(builder)->addresses[family].intervals_offset = tree.intervals_offset;
	bg_builder_image(builder)->addresses[family].intervals = ranges->count;
	return rc;
}
