/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "compile/names.h"

#include <string.h>

#include "base/scope.h"
#include "compile/name_table.h"

enum { BATCH = 64, ROUNDS_MAX = 2000 };

static const double table_load = 0.90;

struct key {
	struct bg_name_slot slot;
	uint64_t hash;
	/* Whether it has yet to enter the gate. */
	bool is_new;
};

struct filling {
	struct bg_name_table table;
	struct bg_classes *classes;
	/* The list that is being read, and the last claim that any key got. */
	uint32_t position;
	bg_chain last_claim;
	/* Keys wait here, so that their cache misses overlap. */
	struct key waiting[BATCH];
	size_t count;
	uint32_t keys;
	uint64_t random;
	bool jammed;
};

/* Buckets fill from the front. Returns how many slots are used, or -1 if one had the key. */
static inline int merge_into(const struct bg_name_table *table, size_t bucket,
			     const struct bg_name_slot *key)
{
	struct bg_name_slot *slots = table->buckets[bucket].slots;
	int used = 0;

	for (struct bg_name_slot *slot = slots; slot < slots + BG_NAME_SLOTS; slot++) {
		if (bg_unlikely(slot->high == key->high && slot->low == key->low && slot->entry)) {
			slot->entry = ((slot->entry | key->entry) & ~BG_NAME_CLASS) |
				      bg_claims_join(table->claims, slot->entry & BG_NAME_CLASS,
						     key->entry & BG_NAME_CLASS);
			return -1;
		}
		used += !!slot->entry;
	}
	return used;
}

static inline void put(struct bg_name_table *table, size_t bucket, int slot, const struct key *key)
{
	table->buckets[bucket].slots[slot] = key->slot;
	table->notes[bucket][slot] = key->hash;
}

/* False if another key had to make room, which is then left in `key`. */
static inline bool place(struct filling *filling, struct key *key)
{
	struct bg_name_table *table = &filling->table;
	size_t first = bg_name_table_bucket(table, key->hash, false),
	       second = bg_name_table_bucket(table, key->hash, true);
	int first_used = merge_into(table, first, &key->slot);
	int second_used = first_used < 0 ? first_used : merge_into(table, second, &key->slot);
	int slot = second_used < first_used ? second_used : first_used;
	size_t bucket = second_used < first_used ? second : first;
	struct key evicted;

	if (slot < 0)
		return true;
	if (slot < BG_NAME_SLOTS) {
		put(table, bucket, slot, key);
		filling->keys++;
		return true;
	}
	filling->random = bg_rehash(filling->random + 1);
	bucket = filling->random >> 63 ? second : first;
	slot = bg_scale(filling->random << 1, BG_NAME_SLOTS);
	evicted = (struct key){table->buckets[bucket].slots[slot], table->notes[bucket][slot]};
	put(table, bucket, slot, key);
	*key = evicted;
	return false;
}

/* Places keys until no more than `allowed` are waiting. */
static void drain(struct filling *filling, size_t allowed)
{
	const struct bg_name_table *table = &filling->table;

	for (struct key *key = filling->waiting; key < filling->waiting + filling->count; key++)
		if (key->is_new)
			table->words[bg_scale(key->hash, table->gate->words)] |=
				bg_gate_mask(key->hash, table->gate->hashes);
	for (int round = 0; filling->count > allowed; round++) {
		size_t evicted = 0;

		for (size_t i = 0; i < filling->count; i++) {
			if (place(filling, &filling->waiting[i]))
				continue;
			bg_name_table_prefetch(table, filling->waiting[i].hash);
			filling->waiting[evicted++] = filling->waiting[i];
		}
		filling->jammed |= round == ROUNDS_MAX;
		filling->count = filling->jammed ? 0 : evicted;
	}
}

BG_INLINE void add_key(struct filling *filling, struct bg_name_text text, uint32_t entry)
{
	struct bg_name_table *table = &filling->table;
	struct bg_overlay_key key =
		bg_name_key(table->secret, text.bytes, text.host_length, text.length);

	key.hash = bg_seeded_hash(key.hash, table->gate->seed);
	table->index->url_keys += text.length > text.host_length;
	bg_name_table_prefetch(table, key.hash);
	__builtin_prefetch(&table->words[bg_scale(key.hash, table->gate->words)], 1);
	filling->waiting[filling->count++] =
		(struct key){{key.high, key.low, entry}, key.hash, true};
	if (filling->count == BATCH)
		drain(filling, BATCH / 2);
}

static inline void add_claim(struct filling *filling, struct bg_name_text text,
			     enum bg_claim_kind kind)
{
	bg_chain claim = bg_claim_alone(filling->position, kind);

	filling->table.has_different_claims |= filling->last_claim && filling->last_claim != claim;
	filling->last_claim = claim;
	add_key(filling, text, BG_NAME_HAS_CLASS | claim);
}

static void add_exception(void *context, struct bg_name_text text)
{
	struct filling *filling = context;

	filling->table.has_top_level_keys |= bg_name_is_top_level(text);
	add_claim(filling, text, BG_CLAIM_EXCEPTION);
}

static inline void add_rule(void *context, struct bg_name_text text)
{
	struct filling *filling = context;
	bool excluded =
		text.length == text.host_length && bg_is_public_suffix(text.bytes, text.length);
	uint8_t *flags = &filling->classes->member_flags[bg_member_of(filling->position, excluded)];

	*flags |= BG_MEMBER_HAS_NAMES;
	if (bg_name_is_top_level(text)) {
		*flags |= BG_MEMBER_HAS_TOP_LEVEL_NAMES;
		filling->table.has_top_level_keys = true;
	}
	add_claim(filling, text, excluded ? BG_CLAIM_EXCLUDED_RULE : BG_CLAIM_RULE);
}

static void add_host_with_paths(void *context, struct bg_name_text text)
{
	add_key(context, text, BG_NAME_HAS_PATHS);
}

/* No key waits from one set to the next, so a key has at most one claim that is not yet joined. */
BG_INLINE void add_set(struct filling *filling, const struct bg_rule_set *set, bg_name_visitor *add)
{
	bg_each_name(set, add, filling);
	bg_each_host_with_paths(set, add_host_with_paths, filling);
	drain(filling, 0);
}

/* The size of an attempt. `keys` is what the table was sized for. */
struct plan {
	size_t keys;
	struct bg_gate_shape shape;
	uint32_t buckets;
};

static struct plan plan_for(size_t keys, const struct bg_compile_input *input)
{
	return (struct plan){keys, bg_gate_shape_for(keys, input->target_rate),
			     bg_min(keys / table_load / BG_NAME_SLOTS + 2, UINT32_MAX / 2)};
}

/* False if the table has to be filled again, by the plan as it now is. */
static bool accept_table(struct bg_builder *builder, const struct bg_compile_input *input,
			 const struct filling *filling, struct plan *plan)
{
	if (filling->jammed)
		plan->buckets += plan->buckets / 16 + 1;
	/* The lists overlap so much that it is worth starting again. */
	else if (filling->keys < plan->keys / 4 * 3)
		*plan = plan_for(filling->keys, input);
	else
		return bg_builder_accept_gate(builder, BG_GATE_NAMES, input->fill_alarm,
					      &plan->shape);
	return false;
}

/* -EAGAIN asks for another attempt. */
static int build(struct bg_builder *builder, const struct bg_compile_input *input,
		 struct bg_classes *classes, struct plan *plan, struct bg_error *err)
{
	/* Only for its huge pages. */
	bg_scoped(bg_builder_free) struct bg_builder notes = {0};
	bg_scoped(bg_claims_free) struct bg_claims claims = {0};
	struct filling filling = {.classes = classes};
	struct bg_image *image;
	uint32_t offset, start;
	int rc = bg_builder_add_gate(builder, BG_GATE_NAMES, plan->shape, 0, bg_mix(input->seed), err)
		?: bg_builder_allocate(builder, plan->buckets * sizeof(struct bg_name_bucket), &offset, err)
		?: bg_builder_allocate(&notes, plan->buckets * sizeof(*filling.table.notes), &start, err);

	if (rc)
		return rc;
	if (!bg_claims_start(&claims, input->list_count))
		return bg_fail_memory(err);
	image = bg_builder_image(builder);
	image->names = (struct bg_name_index){offset, plan->buckets};
	filling.table = (struct bg_name_table){
		.secret = input->secret,
		.gate = &image->gates[BG_GATE_NAMES],
		.index = &image->names,
		.words = bg_builder_at(builder, image->gates[BG_GATE_NAMES].offset),
		.buckets = bg_builder_at(builder, offset),
		.notes = bg_builder_at(&notes, start),
		.claims = &claims,
	};
	for (; filling.position < input->list_count; filling.position++) {
		const struct bg_segment *segment = input->lists[filling.position].segment;

		add_set(&filling, &segment->exceptions, add_exception);
		add_set(&filling, &segment->rules, add_rule);
	}
	filling.table.gate->keys = filling.keys;
	if (claims.failed)
		return bg_fail_memory(err);
	if (!accept_table(builder, input, &filling, plan))
		return -EAGAIN;
	bg_name_table_classify(&filling.table, input, classes);
	return bg_classes_check(classes, err);
}

int bg_compile_names(struct bg_builder *builder, const struct bg_compile_input *input,
		     struct bg_classes *classes, struct bg_error *err)
{
	size_t keys = bg_count_name_keys(input);
	struct plan plan;

	if (!keys)
		return 0;
	plan = plan_for(keys, input);
	for (size_t start = builder->size;; bg_builder_truncate(builder, start)) {
		int rc = build(builder, input, classes, &plan, err);

		if (rc != -EAGAIN)
			return rc;
	}
}
