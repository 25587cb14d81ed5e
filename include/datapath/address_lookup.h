/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * Finds an address in an image. The exact steps compare without branches: which slot holds a key
 * is unpredictable, and BPF has no conditional move.
 */

#include "datapath/image.h"

/* All ones if the value is zero, otherwise zero. */
BG_INLINE __u32 bg_mask_if_zero32(__u32 value)
{
	__u64 less = (__u64)value - 1;

	bg_opaque(less);
	return less >> 32;
}

BG_INLINE __u32 bg_mask_if_zero64(__u64 value)
{
	return bg_mask_if_zero32(value | value >> 32);
}

/* The borrow out of a - b - borrow. */
BG_INLINE __u64 bg_borrow(__u64 a, __u64 b, __u64 borrow)
{
	return ((~a & b) | (~(a ^ b) & (a - b - borrow))) >> 63;
}

BG_INLINE bg_outcome bg_bucket_find(enum bg_family family, const void *bucket,
				    struct bg_address address)
{
	const struct bg_bucket4 *bucket4 = bucket;
	const struct bg_bucket6 *bucket6 = bucket;
	bg_outcome found = 0;

	if (family == BG_IPV4) {
		for (int i = 0; i < BG_SLOTS4; i++)
			found |= bucket4->outcomes[i] &
				 bg_mask_if_zero32(bucket4->addresses[i] ^ address.low);
		return found;
	}
	for (int i = 0; i < BG_SLOTS6; i++)
		found |= bucket6->outcomes[i] &
			 bg_mask_if_zero64((bucket6->addresses[i].high ^ address.high) |
					   (bucket6->addresses[i].low ^ address.low));
	return found;
}

BG_INLINE __u64 bg_bucket_size(enum bg_family family)
{
	return family == BG_IPV4 ? sizeof(struct bg_bucket4) : sizeof(struct bg_bucket6);
}

BG_INLINE bg_outcome bg_find_single(const struct bg_image *image, enum bg_family family,
				    struct bg_address address, __u64 hash)
{
	const struct bg_address_index *index = &image->addresses[family];
	__u64 size = bg_bucket_size(family);
	const void *first, *second;

	first = bg_image_at(image,
			    index->buckets_offset + size * bg_first_bucket(hash, index->buckets));
	second = bg_image_at(image,
			     index->buckets_offset + size * bg_second_bucket(hash, index->buckets));
	if (!first || !second)
		return 0;
	return bg_bucket_find(family, first, address) | bg_bucket_find(family, second, address);
}

BG_INLINE __u64 bg_step_size(enum bg_family family)
{
	return family == BG_IPV4 ? sizeof(struct bg_step4) : sizeof(struct bg_step6);
}

/* All ones if the address is at or past the start of the step. */
BG_INLINE __u32 bg_step_reached(enum bg_family family, const void *step, struct bg_address address)
{
	const struct bg_step4 *step4 = step;
	const struct bg_step6 *step6 = step;
	__u64 borrow;

	if (family == BG_IPV4)
		borrow = (address.low - step4->start) >> 63;
	else
		borrow = bg_borrow(address.high, step6->start.high,
				   bg_borrow(address.low, step6->start.low, 0));
	bg_opaque(borrow);
	return borrow - 1;
}

BG_INLINE bg_outcome bg_search_steps(const struct bg_image *image, enum bg_family family,
				     struct bg_address address, __u32 offset, __u32 count)
{
	const void *step;

	for (int i = 0; i < BG_SEARCH_STEPS && count > 1; i++) {
		__u32 half = count / 2, distance = half * bg_step_size(family);

		step = bg_image_at(image, offset + distance);
		if (!step)
			return 0;
		offset += distance & bg_step_reached(family, step, address);
		count -= half;
	}
	step = bg_image_at(image, offset);
	if (!step)
		return 0;
	if (family == BG_IPV4)
		return ((const struct bg_step4 *)step)->outcome;
	return ((const struct bg_step6 *)step)->outcome;
}

BG_INLINE __u64 bg_tree_key(enum bg_family family, struct bg_address address)
{
	return family == BG_IPV4 ? address.low : address.high;
}

BG_INLINE bg_outcome bg_find_range(const struct bg_image *image, enum bg_family family,
				   struct bg_address address)
{
	struct bg_tree_branch at = {image->addresses[family].tree_offset, BG_BRANCH_TO_NODE};
	__u64 key = bg_tree_key(family, address);

	for (int depth = 0; depth < BG_TREE_DEPTH && at.steps == BG_BRANCH_TO_NODE; depth++) {
		const struct bg_tree_node *node = bg_image_at(image, at.target);
		const struct bg_tree_branch *branch;
		__u64 index = 0;

		if (!node)
			return 0;
		if (key >= node->base) {
			index = (key - node->base) >> (node->shift & 63);
			index = index < node->last ? index + 1 : node->last;
		}
		branch = bg_image_at(image, at.target + sizeof(*node) + index * sizeof(*branch));
		if (!branch)
			return 0;
		at.target = branch->target;
		at.steps = branch->steps;
	}
	if (!at.steps)
		return at.target;
	return bg_search_steps(image, family, address, at.target, at.steps);
}

/* A single address carries the outcome of the ranges around it too. `counts` may be NULL. */
BG_INLINE bg_outcome bg_find_address(const struct bg_image *image, enum bg_family family,
				     struct bg_address address, struct bg_gate_counts *counts)
{
	const struct bg_gate *gate = &image->gates[family];

	if (gate->words) {
		__u64 hash = bg_address_hash(family, address, gate->seed);

		if (bg_gate_says_maybe(image, gate, hash)) {
			bg_outcome outcome = bg_find_single(image, family, address, hash);

			if (outcome) {
				if (counts)
					counts->hits++;
				return outcome;
			}
			if (counts)
				counts->false_positives++;
		} else if (counts) {
			counts->negatives++;
		}
	}
	return image->addresses[family].tree_offset ? bg_find_range(image, family, address) : 0;
}
