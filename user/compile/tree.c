/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Writes the steps of one family, and the radix tree over them that image.h describes. */

#include "compile/addresses.h"
#include "datapath/address_lookup.h"

enum {
	/* Up to this many steps are searched; more get a node of their own. */
	SEARCHED_STEPS = 8,
	/* A small tree can afford to leave most branches with nothing to search. */
	ROOMY_STEPS = 1 << 17,
};

struct tree {
	struct bg_builder *builder;
	enum bg_family family;
	const bg_steps *steps;
	uint32_t steps_offset;
	struct bg_error *err;
};

/* Step 0 covers the addresses before the first real one. */
static struct bg_step step_at(const struct tree *tree, size_t i)
{
	return i ? tree->steps->items[i - 1] : (struct bg_step){0};
}

static uint64_t key_at(const struct tree *tree, size_t i)
{
	return bg_tree_key(tree->family, step_at(tree, i).start);
}

static struct bg_tree_node plan_node(const struct tree *tree, size_t first, size_t last)
{
	size_t count = last - first;
	uint64_t most = tree->steps->count <= ROOMY_STEPS ? 2 * count : count / 2;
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
		size_t entering = at;

		while (index && at < last &&
		       (key_at(tree, at + 1) - node.base) >> node.shift < index) {
			at++;
			if (key_at(tree, at) == lowest &&
			    (tree->family == BG_IPV4 || !step_at(tree, at).start.low))
				entering = at;
		}
		rc = make_branch(tree, entering, at, depth + 1, &branch);
		((struct bg_tree_branch *)bg_builder_at(tree->builder,
							*offset + sizeof(node)))[index] = branch;
	}
	return rc;
}

/* Step `first` is in force where the branch begins, and those up to `last` start within it. */
static int make_branch(const struct tree *tree, size_t first, size_t last, int depth,
		       struct bg_tree_branch *branch)
{
	if (first == last) {
		*branch = (struct bg_tree_branch){step_at(tree, first).outcome, 0};
		return 0;
	}
	if (last - first < SEARCHED_STEPS || depth == BG_TREE_DEPTH ||
	    key_at(tree, first + 1) == key_at(tree, last)) {
		*branch = (struct bg_tree_branch){
			tree->steps_offset + first * bg_step_size(tree->family), last - first + 1};
		return 0;
	}
	branch->steps = BG_BRANCH_TO_NODE;
	return make_node(tree, first, last, depth, &branch->target);
}

int bg_compile_tree(struct bg_builder *builder, enum bg_family family, const bg_steps *ranges,
		    struct bg_error *err)
{
	struct tree tree = {builder, family, ranges, 0, err};
	uint32_t root = 0;
	int rc;

	if (!ranges->count)
		return 0;
	rc = bg_builder_allocate(builder, (ranges->count + 1) * bg_step_size(family),
				 &tree.steps_offset, err);
	if (rc)
		return rc;
	for (size_t i = 1; i <= ranges->count; i++) {
		void *all = bg_builder_at(builder, tree.steps_offset);
		struct bg_step step = step_at(&tree, i);

		if (family == BG_IPV4)
			((struct bg_step4 *)all)[i] =
				(struct bg_step4){step.start.low, step.outcome};
		else
			((struct bg_step6 *)all)[i] = (struct bg_step6){step.start, step.outcome};
	}
	rc = make_node(&tree, 0, ranges->count, 0, &root);
	bg_builder_image(builder)->addresses[family].tree_offset = root;
	bg_builder_image(builder)->addresses[family].steps = ranges->count;
	return rc;
}
