/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Merges the single addresses of all lists into a gate and a cuckoo table. */

#include "base/scope.h"
#include "compile/addresses.h"
#include "datapath/address_lookup.h"

enum { BATCH = 64, EVICTIONS_MAX = 2000 };

/* Two buckets of four slots jam at 98% and of three at 96%; inserts slow down well before. */
static const double table_load[BG_FAMILIES] = {0.90, 0.87};

struct single {
	struct bg_address address;
	bg_outcome outcome;
	uint64_t hash;
};

struct cursor {
	bg_u128 address;
	const struct bg_rule_set *set;
	const bg_steps *exceptions;
	size_t index, exception;
	bg_outcome outcome;
};

/* A heap of the lists' cursors, lowest address first. */
struct merge {
	enum bg_family family;
	const struct bg_compile_input *input;
	const bg_steps *ranges, *exceptions;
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
		merge->cursors[i] = (struct cursor){bg_single_at(set, merge->family, 0),
						    set,
						    &merge->exceptions[i],
						    0,
						    0,
						    bg_list_outcome(list)};
		merge->heap[merge->count++] = &merge->cursors[i];
	}
	for (size_t i = merge->count / 2; i--;)
		sift_down(merge, i);
}

/* Skips addresses that add nothing to the range around them. */
static inline bool next_single(struct merge *merge, struct single *single)
{
	while (merge->count) {
		bg_u128 address = merge->heap[0]->address;
		bg_outcome around = bg_steps_advance(merge->ranges, &merge->range, address);
		bg_outcome outcome = around;

		do {
			struct cursor *top = merge->heap[0];

			if (!bg_steps_advance(top->exceptions, &top->exception, address))
				outcome = bg_outcome_max(outcome, top->outcome);
			if (++top->index < bg_single_count(top->set, merge->family))
				top->address = bg_single_at(top->set, merge->family, top->index);
			else
				merge->heap[0] = merge->heap[--merge->count];
			if (merge->count > 1)
				sift_down(merge, 0);
		} while (merge->count && merge->heap[0]->address == address);
		if (outcome != around) {
			*single = (struct single){bg_address_of(address), outcome};
			return true;
		}
	}
	return false;
}

struct table {
	struct bg_gate gate;
	uint64_t *words;
	char *buckets;
	uint32_t bucket_count;
	uint64_t random;
};

BG_INLINE void *bucket_of(const struct table *table, enum bg_family family, uint64_t hash,
			  bool second)
{
	return table->buckets +
	       bg_bucket_size(family) * (second ? bg_second_bucket(hash, table->bucket_count)
						: bg_first_bucket(hash, table->bucket_count));
}

BG_INLINE int slots_of(enum bg_family family)
{
	return family == BG_IPV4 ? BG_SLOTS4 : BG_SLOTS6;
}

/* Buckets fill from the front. */
BG_INLINE int slots_used(enum bg_family family, const void *bucket)
{
	const bg_outcome *outcomes = family == BG_IPV4
					     ? ((const struct bg_bucket4 *)bucket)->outcomes
					     : ((const struct bg_bucket6 *)bucket)->outcomes;

	return !!outcomes[0] + !!outcomes[1] + !!outcomes[2] + !!outcomes[3];
}

/* Returns what was in the slot, without its hash. */
BG_INLINE struct single exchange(enum bg_family family, void *bucket, int slot,
				 struct single single)
{
	struct bg_bucket4 *bucket4 = bucket;
	struct bg_bucket6 *bucket6 = bucket;
	struct single old;

	if (family == BG_IPV4) {
		old = (struct single){{0, bucket4->addresses[slot]}, bucket4->outcomes[slot]};
		bucket4->addresses[slot] = single.address.low;
		bucket4->outcomes[slot] = single.outcome;
	} else {
		old = (struct single){bucket6->addresses[slot], bucket6->outcomes[slot]};
		bucket6->addresses[slot] = single.address;
		bucket6->outcomes[slot] = single.outcome;
	}
	return old;
}

/* False if another key had to make room, which is then left in `single`. */
BG_INLINE bool place(struct table *table, enum bg_family family, struct single *single)
{
	void *first = bucket_of(table, family, single->hash, false);
	void *second = bucket_of(table, family, single->hash, true);
	int first_used = slots_used(family, first), second_used = slots_used(family, second);
	int used = second_used < first_used ? second_used : first_used;

	if (used < slots_of(family)) {
		exchange(family, second_used < first_used ? second : first, used, *single);
		return true;
	}
	table->random = bg_rehash(table->random + 1);
	*single = exchange(family, table->random >> 63 ? second : first,
			   bg_scale(table->random << 1, slots_of(family)), *single);
	single->hash = bg_address_hash(family, single->address, table->gate.seed);
	return false;
}

/* Evicted keys join the next batch, so that their cache misses overlap too. */
BG_INLINE bool fill(struct table *table, enum bg_family family, struct merge *merge)
{
	struct single batch[BATCH];
	size_t count = 0;

	rewind_merge(merge);
	for (int stuck = 0; stuck < EVICTIONS_MAX; stuck++) {
		size_t fresh = count, evicted = 0;

		for (; count < BATCH && next_single(merge, &batch[count]); count++) {
			batch[count].hash =
				bg_address_hash(family, batch[count].address, table->gate.seed);
			__builtin_prefetch(
				&table->words[bg_scale(batch[count].hash, table->gate.words)], 1);
			stuck = 0;
		}
		if (!count)
			return true;
		for (size_t i = 0; i < count; i++) {
			__builtin_prefetch(bucket_of(table, family, batch[i].hash, false), 1);
			__builtin_prefetch(bucket_of(table, family, batch[i].hash, true), 1);
		}
		for (size_t i = fresh; i < count; i++)
			table->words[bg_scale(batch[i].hash, table->gate.words)] |=
				bg_gate_mask(batch[i].hash, table->gate.hashes);
		for (size_t i = 0; i < count; i++)
			if (!place(table, family, &batch[i]))
				batch[evicted++] = batch[i];
		count = evicted;
	}
	return false;
}

static int build(struct bg_builder *builder, struct merge *merge, uint32_t keys,
		 struct bg_error *err)
{
	enum bg_family family = merge->family;
	enum bg_gate_id id = family == BG_IPV4 ? BG_GATE_IPV4 : BG_GATE_IPV6;
	struct bg_gate_shape shape = bg_gate_shape_for(keys, merge->input->target_rate);
	uint32_t buckets = keys / table_load[family] / slots_of(family) + 2, offset;
	uint64_t seed = merge->input->seed + family;

	for (size_t start = builder->size;; bg_builder_truncate(builder, start)) {
		struct bg_image *image;
		struct table table;
		int rc = bg_builder_add_gate(builder, id, shape, keys, bg_mix(seed), err)
				 ?: bg_builder_allocate(builder, buckets * bg_bucket_size(family),
							&offset, err);

		if (rc)
			return rc;
		image = bg_builder_image(builder);
		image->addresses[family].buckets_offset = offset;
		image->addresses[family].buckets = buckets;
		table = (struct table){image->gates[id],
				       bg_builder_at(builder, image->gates[id].offset),
				       bg_builder_at(builder, offset), buckets, seed};
		if (!(family == BG_IPV4 ? fill(&table, BG_IPV4, merge)
					: fill(&table, BG_IPV6, merge))) {
			seed = bg_rehash(bg_mix(seed) + 1);
			buckets += buckets / 16 + 1;
		} else if (bg_builder_accept_gate(builder, id, merge->input->fill_alarm, &shape)) {
			return 0;
		}
	}
}

int bg_compile_singles(struct bg_builder *builder, const struct bg_compile_input *input,
		       enum bg_family family, const bg_steps *ranges, const bg_steps *exceptions,
		       struct bg_error *err)
{
	bg_autofree struct cursor *cursors = calloc(input->list_count + 1, sizeof(*cursors));
	bg_autofree struct cursor **heap = calloc(input->list_count + 1, sizeof(*heap));
	struct merge merge = {family, input, ranges, exceptions, cursors, heap};
	struct single single;
	uint32_t keys = 0;

	if (!cursors || !heap)
		return bg_fail_memory(err);
	for (rewind_merge(&merge); keys < UINT32_MAX / 2 && next_single(&merge, &single);)
		keys++;
	return keys ? build(builder, &merge, keys, err) : 0;
}
