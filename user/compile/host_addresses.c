/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Merges the single addresses of all lists into a gate and a perfect hash table. */

#include "base/scope.h"
#include "compile/addresses.h"
#include "compile/perfect_hash.h"
#include "datapath/tables/address_lookup.h"

enum { BATCH = 64 };

struct cursor {
	bg_u128 address;
	const struct bg_rule_set *set;
	const bg_intervals *exceptions;
	size_t index, exception;
	bg_verdict_pair outcome;
};

/* A heap of the lists' cursors, lowest address first. */
struct merge {
	enum bg_family family;
	const struct bg_compile_input *input;
	const bg_intervals *ranges, *exceptions;
	struct cursor *cursors, **heap;
	size_t count, range;
};

static void sift_down(struct merge *merge, size_t at)
{
	struct cursor **heap = merge->heap, *moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < merge->count; at = child) {
		child +=
			child + 1 < merge->count && heap[child + 1]->address < heap[child]->address;
		if (moving->address <= heap[child]->address)
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static void rewind_merge(struct merge *merge)
{
	merge->count = merge->range = 0;
	for (size_t i = 0; i < merge->input->list_count; i++) {
		const struct bg_compile_list *list = &merge->input->lists[i];
		const struct bg_rule_set *set = &list->segment->rules;

		if (!bg_single_count(set, merge->family))
			continue;
		merge->cursors[i] = (struct cursor){
			bg_single_at(set, merge->family, 0), set, &merge->exceptions[i], 0, 0,
			bg_list_verdict_pair(list)};
		merge->heap[merge->count++] = &merge->cursors[i];
	}
	for (size_t i = merge->count / 2; i--;)
		sift_down(merge, i);
}

/* Skips addresses that add nothing to the range around them. */
static inline bool next_single(struct merge *merge, struct bg_interval *single)
{
	while (merge->count) {
		bg_u128 address = merge->heap[0]->address;
		bg_verdict_pair around =
			bg_intervals_advance(merge->ranges, &merge->range, address);
		bg_verdict_pair outcome = around;

		do {
			struct cursor *top = merge->heap[0];

			if (!bg_intervals_advance(top->exceptions, &top->exception, address))
				outcome = bg_verdict_pair_max(outcome, top->outcome);
			if (++top->index < bg_single_count(top->set, merge->family))
				top->address = bg_single_at(top->set, merge->family, top->index);
			else
				merge->heap[0] = merge->heap[--merge->count];
			if (merge->count > 1)
				sift_down(merge, 0);
		} while (merge->count && merge->heap[0]->address == address);
		if (outcome != around) {
			*single = (struct bg_interval){bg_address_of(address), outcome};
			return true;
		}
	}
	return false;
}

static int plan_table(struct bg_perfect_hash *table, struct merge *merge, uint64_t seed,
		      struct bg_error *err)
{
	bg_autoarray bg_array(uint64_t) hashes = {0};
	struct bg_interval single;

	/* More than this would not fit in an image anyway. */
	for (rewind_merge(merge); hashes.count < BG_IMAGE_MAX / 8 && next_single(merge, &single);)
		if (!bg_array_push(&hashes, bg_address_hash(merge->family, single.start, seed)))
			return bg_fail_memory(err);
	return hashes.count ? bg_perfect_hash_plan(table, hashes.items, hashes.count, err) : 0;
}

static int add_gate(struct bg_builder *builder, const struct merge *merge,
		    const struct bg_perfect_hash *table, uint64_t seed, struct bg_error *err)
{
	enum bg_gate_id id = merge->family == BG_IPV4 ? BG_GATE_IPV4 : BG_GATE_IPV6;
	struct bg_gate_shape shape = bg_gate_shape_for(table->keys, merge->input->target_rate);

	for (size_t start = builder->size;; bg_builder_truncate(builder, start)) {
		int rc = bg_builder_add_gate(builder, id, shape, table->keys, seed, err);
		uint64_t *words;

		if (rc)
			return rc;
		words = bg_builder_at(builder, bg_builder_image(builder)->gates[id].offset);
		for (uint32_t i = 0; i < table->keys; i++)
			words[bg_scale(table->hashes[i], shape.words)] |=
				bg_gate_mask(table->hashes[i], shape.hashes);
		if (bg_builder_accept_gate(builder, id, merge->input->fill_alarm, &shape))
			return 0;
	}
}

static void store_slot(void *place, enum bg_family family, struct bg_interval single, uint64_t hash)
{
	if (family == BG_IPV4)
		*(struct bg_slot4 *)place = (struct bg_slot4){single.start.low, single.outcome};
	else
		*(struct bg_slot6 *)place =
			(struct bg_slot6){hash, bg_slot_check(single.start, hash), single.outcome};
}

/* In batches, so that the cache misses overlap. */
static void fill_slots(struct bg_builder *builder, struct merge *merge, uint64_t seed)
{
	const struct bg_address_index *index = &bg_builder_image(builder)->addresses[merge->family];
	const uint16_t *pilots = bg_builder_at(builder, index->pilots_offset);
	char *slots = bg_builder_at(builder, index->slots_offset);
	struct bg_interval batch[BATCH];
	uint64_t hashes[BATCH];
	void *places[BATCH];

	rewind_merge(merge);
	for (size_t count = BATCH; count == BATCH;) {
		for (count = 0; count < BATCH && next_single(merge, &batch[count]); count++) {
			hashes[count] = bg_address_hash(merge->family, batch[count].start, seed);
			__builtin_prefetch(&pilots[bg_scale(hashes[count], index->groups)]);
		}
		for (size_t i = 0; i < count; i++) {
			uint16_t pilot = pilots[bg_scale(hashes[i], index->groups)];

			places[i] = slots + bg_slot_size(merge->family) *
						    bg_piloted_slot(hashes[i], pilot, index->slots);
			__builtin_prefetch(places[i], 1);
		}
		for (size_t i = 0; i < count; i++)
			store_slot(places[i], merge->family, batch[i], hashes[i]);
	}
}

static int build(struct bg_builder *builder, struct merge *merge, uint64_t seed,
		 struct bg_error *err)
{
	bg_scoped(bg_perfect_hash_free) struct bg_perfect_hash table = {0};
	struct bg_address_index index = bg_builder_image(builder)->addresses[merge->family];
	int rc = plan_table(&table, merge, seed, err);

	if (rc || !table.keys)
		return rc;
	index.groups = table.groups;
	index.slots = table.slots;
	rc = add_gate(builder, merge, &table, seed, err)
		?: bg_builder_allocate(builder, table.groups * sizeof(uint16_t), &index.pilots_offset, err)
		?: bg_builder_allocate(builder, table.slots * bg_slot_size(merge->family), &index.slots_offset, err)
		?: bg_perfect_hash_solve(&table, bg_builder_at(builder, index.pilots_offset), err);
	if (rc)
		return rc;
	bg_builder_image(builder)->addresses[merge->family] = index;
	fill_slots(builder, merge, seed);
	return 0;
}

int bg_compile_host_addresses(struct bg_builder *builder, const struct bg_compile_input *input,
			      enum bg_family family, const bg_intervals *ranges,
			      const bg_intervals *exceptions, struct bg_error *err)
{
	bg_autofree struct cursor *cursors = calloc(input->list_count + 1, sizeof(*cursors));
	bg_autofree struct cursor **heap = calloc(input->list_count + 1, sizeof(*heap));
	struct merge merge = {family, input, ranges, exceptions, cursors, heap};
	uint64_t seed = input->seed + family;

	if (!cursors || !heap)
		return bg_fail_memory(err);
	for (size_t start = builder->size;; bg_builder_truncate(builder, start)) {
		int rc;

		seed = bg_mix(seed + 1);
		rc = build(builder, &merge, seed, err);
		if (rc != -EAGAIN)
			return rc;
	}
}
