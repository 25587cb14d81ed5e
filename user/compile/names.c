/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "compile/names.h"

#include <string.h>

#include "base/scope.h"
#include "compile/name_keys.h"
#include "datapath/tables/name_lookup.h"

enum { BATCH = 64, ROUNDS_MAX = 2000 };

static const double table_load = 0.90;

struct key {
	struct bg_name_slot slot;
	uint64_t hash;
};

struct table {
	const __u64 *secret;
	struct bg_gate *gate;
	struct bg_name_index *index;
	uint64_t *words;
	struct bg_name_bucket *buckets;
	/* The hash of each slot's key, which says where else it may go. */
	uint64_t (*hashes)[BG_NAME_SLOTS];
	/* Keys wait here, so that their cache misses overlap. The present ones are in the gate. */
	struct key waiting[BATCH];
	size_t count;
	uint32_t keys;
	uint64_t random;
	bool jammed;
};

static inline size_t bucket_of(const struct table *table, uint64_t hash, bool second)
{
	return second ? bg_second_bucket(hash, table->index->buckets)
		      : bg_first_bucket(hash, table->index->buckets);
}

static inline void prefetch_buckets(const struct table *table, uint64_t hash)
{
	__builtin_prefetch(&table->buckets[bucket_of(table, hash, false)], 1);
	__builtin_prefetch(&table->buckets[bucket_of(table, hash, true)], 1);
}

/* Buckets fill from the front. Returns how many slots are used, or -1 if one had the key. */
static inline int merge_into(struct bg_name_bucket *bucket, const struct bg_name_slot *key)
{
	int used = 0;

	for (struct bg_name_slot *slot = bucket->slots; slot < bucket->slots + BG_NAME_SLOTS;
	     slot++) {
		if (bg_unlikely(slot->high == key->high && slot->low == key->low && slot->entry)) {
			slot->entry = ((slot->entry | key->entry) & ~UINT16_MAX) |
				      bg_verdict_max(slot->entry, key->entry);
			return -1;
		}
		used += !!slot->entry;
	}
	return used;
}

static inline void put(struct table *table, size_t bucket, int slot, struct key key)
{
	table->buckets[bucket].slots[slot] = key.slot;
	table->hashes[bucket][slot] = key.hash;
}

/* False if another key had to make room, which is then left in `key`. */
static inline bool place(struct table *table, struct key *key)
{
	size_t first = bucket_of(table, key->hash, false),
	       second = bucket_of(table, key->hash, true);
	int first_used = merge_into(&table->buckets[first], &key->slot);
	int second_used = merge_into(&table->buckets[second], &key->slot);
	int slot = second_used < first_used ? second_used : first_used;
	size_t bucket = second_used < first_used ? second : first;
	struct key evicted;

	if (slot < 0)
		return true;
	if (slot < BG_NAME_SLOTS) {
		put(table, bucket, slot, *key);
		table->keys++;
		return true;
	}
	table->random = bg_rehash(table->random + 1);
	bucket = table->random >> 63 ? second : first;
	slot = bg_scale(table->random << 1, BG_NAME_SLOTS);
	evicted = (struct key){table->buckets[bucket].slots[slot], table->hashes[bucket][slot]};
	put(table, bucket, slot, *key);
	*key = evicted;
	return false;
}

/* Places keys until no more than `allowed` are waiting. */
static void drain(struct table *table, size_t allowed)
{
	for (struct key *key = table->waiting; key < table->waiting + table->count; key++) {
		if (key->slot.entry & BG_NAME_PRESENT)
			continue;
		key->slot.entry |= BG_NAME_PRESENT;
		table->words[bg_scale(key->hash, table->gate->words)] |=
			bg_gate_mask(key->hash, table->gate->hashes);
	}
	for (int round = 0; table->count > allowed; round++) {
		size_t evicted = 0;

		for (size_t i = 0; i < table->count; i++) {
			if (place(table, &table->waiting[i]))
				continue;
			prefetch_buckets(table, table->waiting[i].hash);
			table->waiting[evicted++] = table->waiting[i];
		}
		table->jammed |= round == ROUNDS_MAX;
		table->count = table->jammed ? 0 : evicted;
	}
}

static void add_key(void *context, const char *text, size_t host_length, size_t length,
		    uint32_t entry)
{
	struct table *table = context;
	struct bg_overlay_key key = bg_name_key(table->secret, text, host_length, length);

	key.hash = bg_seeded_hash(key.hash, table->gate->seed);
	table->index->drops |= bg_verdict_action(entry) == BG_DROP;
	if (length > host_length)
		table->index->url_keys++;
	else if (!memchr(text, '.', length))
		table->index->top_level_keys++;
	prefetch_buckets(table, key.hash);
	__builtin_prefetch(&table->words[bg_scale(key.hash, table->gate->words)], 1);
	table->waiting[table->count++] = (struct key){{key.high, key.low, entry}, key.hash};
	if (table->count == BATCH)
		drain(table, BATCH / 2);
}

static int fill(struct table *table, struct bg_builder *builder,
		const struct bg_compile_input *input, struct bg_gate_shape shape, uint32_t buckets,
		struct bg_error *err)
{
	/* Only for its huge pages. */
	bg_scoped(bg_builder_free) struct bg_builder hashes = {0};
	struct bg_image *image;
	uint32_t offset, start;
	int rc = bg_builder_add_gate(builder, BG_GATE_NAMES, shape, 0, bg_mix(input->seed), err)
			 ?: bg_builder_allocate(builder, buckets * sizeof(struct bg_name_bucket),
						&offset, err)
		?: bg_builder_allocate(&hashes, buckets * sizeof(*table->hashes), &start, err);

	if (rc)
		return rc;
	image = bg_builder_image(builder);
	image->names = (struct bg_name_index){offset, buckets};
	*table = (struct table){input->secret,
				&image->gates[BG_GATE_NAMES],
				&image->names,
				bg_builder_at(builder, image->gates[BG_GATE_NAMES].offset),
				bg_builder_at(builder, offset),
				bg_builder_at(&hashes, start)};
	rc = bg_each_name_key(input, add_key, table, err);
	drain(table, 0);
	table->gate->keys = table->keys;
	return rc;
}

static uint32_t buckets_for(size_t keys)
{
	return bg_min(keys / table_load / BG_NAME_SLOTS + 2, UINT32_MAX / 2);
}

int bg_compile_names(struct bg_builder *builder, const struct bg_compile_input *input,
		     struct bg_error *err)
{
	size_t keys = bg_count_name_keys(input);
	struct bg_gate_shape shape;
	uint32_t buckets = buckets_for(keys);

	if (!keys)
		return 0;
	shape = bg_gate_shape_for(keys, input->target_rate);
	for (size_t start = builder->size;; bg_builder_truncate(builder, start)) {
		struct table table;
		int rc = fill(&table, builder, input, shape, buckets, err);

		if (rc)
			return rc;
		if (table.jammed) {
			buckets += buckets / 16 + 1;
		} else if (table.keys < keys / 4 * 3) {
			/* The lists overlap so much that it is worth starting again. */
			keys = table.keys;
			shape = bg_gate_shape_for(keys, input->target_rate);
			buckets = buckets_for(keys);
		} else if (bg_builder_accept_gate(builder, BG_GATE_NAMES, input->fill_alarm,
						  &shape)) {
			return 0;
		}
	}
}

struct bg_overlay_key bg_name_overlay_key(const __u64 secret[4], const struct bg_rule *rule)
{
	char padded[sizeof(rule->text) + 8];

	memset(mempcpy(padded, rule->text, rule->length), 0, 8);
	return bg_name_key(secret, padded, rule->host_length, rule->length);
}

static bg_verdict search_key(struct bg_name_search search, const struct bg_rule *key)
{
	struct bg_gate_counts counts = {0};
	struct bg_message message;

	if (!key->host_length || key->host_length > BG_NAME_MAX)
		return 0;
	message.host_length = key->host_length;
	message.target_length = key->length - key->host_length;
	memcpy(message.host, key->text, key->host_length);
	memcpy(message.target.bytes, key->text + key->host_length, message.target_length);
	search.message = &message;
	search.counts = &counts;
	return bg_search_name(&search, message.target_length);
}

bg_verdict bg_lookup_name(const struct bg_image *image, const struct bg_control *control,
			  union bg_overlay_line *bans, union bg_overlay_line *exemptions,
			  const struct bg_rule *key)
{
	struct bg_name_query query;

	return search_key(
		(struct bg_name_search){image, control, bans, exemptions, .query = &query}, key);
}

bool bg_find_name_rule(const struct bg_image *image, const struct bg_control *control,
		       const struct bg_rule *key, bg_verdict ruling, struct bg_rule *rule)
{
	struct bg_name_query query;

	if (!ruling || !search_key((struct bg_name_search){image, control, .query = &query}, key) ||
	    query.ruling != ruling || !query.rule_end)
		return false;
	rule->kind = query.rule_end > key->host_length ? BG_RULE_URL : BG_RULE_DOMAIN;
	rule->exception = false;
	rule->length = query.rule_end - query.rule_start;
	rule->host_length = key->host_length - query.rule_start;
	*(char *)mempcpy(rule->text, query.text + query.rule_start, rule->length) = '\0';
	return true;
}
