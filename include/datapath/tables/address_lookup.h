/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Finds an address in an image. */

#include "datapath/tables/image.h"

/* The borrow out of a - b - borrow. */
BG_INLINE __u64 bg_borrow(__u64 a, __u64 b, __u64 borrow)
{
	return ((~a & b) | (~(a ^ b) & (a - b - borrow))) >> 63;
}

BG_INLINE __u64 bg_interval_size(enum bg_family family)
{
	return family == BG_IPV4 ? sizeof(struct bg_interval4) : sizeof(struct bg_interval6);
}

BG_INLINE __u64 bg_slot_size(enum bg_family family)
{
	return family == BG_IPV4 ? sizeof(struct bg_slot4) : sizeof(struct bg_slot6);
}

/* The hash alone tells apart the addresses of one /64, since it is a bijection of their lower half.
 */
BG_INLINE __u32 bg_slot_check(struct bg_address address, __u64 hash)
{
	return bg_mix(address.high ^ hash) >> 32;
}

/* The one slot that can hold the address with this hash. */
BG_INLINE const void *bg_slot_of(const struct bg_image *image, enum bg_family family, __u64 hash)
{
	const struct bg_address_index *index = &image->addresses[family];
	const __u16 *pilot = bg_image_at(
		image, index->pilots_offset + sizeof(*pilot) * bg_scale(hash, index->groups));

	if (!pilot)
		return NULL;
	return bg_image_at(image, index->slots_offset +
					  bg_slot_size(family) *
						  bg_piloted_slot(hash, *pilot, index->slots));
}

BG_INLINE bg_class bg_find_host_address(const struct bg_image *image, enum bg_family family,
					struct bg_address address, __u64 hash)
{
	const struct bg_slot4 *slot4 = bg_slot_of(image, family, hash);
	const struct bg_slot6 *slot6 = (const void *)slot4;

	if (!slot4)
		return 0;
	if (family == BG_IPV4)
		return slot4->address == (__u32)address.low ? slot4->class : 0;
	return slot6->hash == hash && slot6->check == bg_slot_check(address, hash) ? slot6->class
										   : 0;
}

/*
 * All ones if the address is at or past the start of the interval. A branch here would be
 * unpredictable, and BPF has no conditional move.
 */
BG_INLINE __u32 bg_interval_reached(enum bg_family family, const void *interval,
				    struct bg_address address)
{
	const struct bg_interval4 *interval4 = interval;
	const struct bg_interval6 *interval6 = interval;
	__u64 borrow;

	if (family == BG_IPV4)
		borrow = (address.low - interval4->start) >> 63;
	else
		borrow = bg_borrow(address.high, interval6->start.high,
				   bg_borrow(address.low, interval6->start.low, 0));
	bg_opaque(borrow);
	return borrow - 1;
}

BG_INLINE bg_class bg_search_intervals(const struct bg_image *image, enum bg_family family,
				       struct bg_address address, __u32 offset, __u32 count)
{
	const void *interval;

	for (int i = 0; i < BG_SEARCH_ROUNDS && count > 1; i++) {
		__u32 half = count / 2, distance = half * bg_interval_size(family);

		interval = bg_image_at(image, offset + distance);
		if (!interval)
			return 0;
		offset += distance & bg_interval_reached(family, interval, address);
		count -= half;
	}
	interval = bg_image_at(image, offset);
	if (!interval)
		return 0;
	if (family == BG_IPV4)
		return ((const struct bg_interval4 *)interval)->class;
	return ((const struct bg_interval6 *)interval)->class;
}

BG_INLINE __u64 bg_tree_key(enum bg_family family, struct bg_address address)
{
	return family == BG_IPV4 ? address.low : address.high;
}

BG_INLINE bg_class bg_search_tree(const struct bg_image *image, enum bg_family family,
				  struct bg_address address, __u32 offset)
{
	const struct bg_tree_branch *branch = bg_image_at(image, offset);
	__u64 key = bg_tree_key(family, address);
	struct bg_tree_branch at;

	if (!branch)
		return 0;
	at = (struct bg_tree_branch){branch->target, branch->intervals};
	for (int depth = 0; depth < BG_TREE_DEPTH && at.intervals == BG_BRANCH_TO_NODE; depth++) {
		const struct bg_tree_node *node = bg_image_at(image, at.target);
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
		at.intervals = branch->intervals;
	}
	if (!at.intervals)
		return at.target;
	return bg_search_intervals(image, family, address, at.target, at.intervals);
}

/* The bits of a tree key, and how many of them pick a row of the directory. */
BG_INLINE __u32 bg_key_bits(enum bg_family family)
{
	return family == BG_IPV4 ? 32 : 64;
}

BG_INLINE __u32 bg_row_bits(enum bg_family family)
{
	return family == BG_IPV4 ? 12 : 16;
}

BG_INLINE bg_class bg_find_range(const struct bg_image *image, enum bg_family family,
				 struct bg_address address)
{
	__u32 rest_bits = bg_key_bits(family) - bg_row_bits(family);
	__u64 key = bg_tree_key(family, address), index;
	const __u32 *row, *cell;

	if (!image->addresses[family].rows_offset)
		return 0;
	row = bg_image_at(image,
			  image->addresses[family].rows_offset + sizeof(*row) * (key >> rest_bits));
	if (!row)
		return 0;
	index = bg_shift_right(key << (64 - rest_bits), *row);
	cell = bg_image_at(image, (__u64)(*row >> BG_ROW_SHIFT_BITS) * 8 + sizeof(*cell) * index);
	if (!cell)
		return 0;
	if (bg_likely(!(*cell & BG_CELL_TO_BRANCH)))
		return *cell;
	return bg_search_tree(image, family, address, *cell - BG_CELL_TO_BRANCH);
}

/* A host address's class includes the ranges around it. `counts` may be NULL. */
BG_INLINE bg_class bg_find_address(const struct bg_image *image, enum bg_family family,
				   struct bg_address address, struct bg_gate_counts *counts)
{
	const struct bg_gate *gate = &image->gates[family];

	if (gate->words) {
		__u64 hash = bg_address_hash(family, address, gate->seed);

		if (bg_gate_says_maybe(image, gate, hash)) {
			bg_class class = bg_find_host_address(image, family, address, hash);

			if (class) {
				if (counts)
					counts->hits++;
				return class;
			}
			if (counts)
				counts->false_positives++;
		} else if (counts) {
			counts->negatives++;
		}
	}
	return bg_find_range(image, family, address);
}
