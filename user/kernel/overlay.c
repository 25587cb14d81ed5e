/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kernel/overlay.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/scope.h"

enum { SMALLEST_TABLE = 256, LARGEST_TABLE = 1 << 25 };

/* Choosing the emptier of two buckets, eight slots rarely overflow at five entries a bucket. */
enum { ENTRIES_PER_BUCKET = 5 };

enum { SLOTS_PER_CACHE_LINE = 2 };

struct table {
	struct bg_array_map map;
	struct bg_counting_gate *gate;
	size_t capacity;
};

struct bg_overlay {
	enum bg_overlay_id id;
	double target_rate;
	int slots_fd;
	bool published;
	struct table table;
	struct bg_array_map control;
	uint32_t addresses, names;
	uint32_t hint_counts[BG_HINT_TABLES * BG_HINTS][BG_HINT_BITS];
	/* The hints of these entries alone. The kernel's may have those of an earlier table too. */
	uint8_t hints[BG_HINT_TABLES * BG_HINTS];
	uint32_t by_mark[BG_OVERLAY_FLAGS + 1];
};

#define store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

static struct bg_overlay_header *header_of(const struct table *table)
{
	return table->map.data;
}

static struct bg_overlay_hints *hints_of(const struct bg_overlay *overlay)
{
	return &((struct bg_control *)overlay->control.data)->hints[overlay->id];
}

static void close_table(struct table *table)
{
	bg_counting_gate_free(bg_move(&table->gate));
	bg_array_map_close(&table->map);
}

static int make_table(struct table *table, size_t capacity, double target_rate,
		      struct bg_error *err)
{
	struct bg_gate_shape shape = bg_gate_shape_for(capacity, target_rate);
	struct bg_overlay_header header = {
		.gate_words = shape.words,
		.gate_hashes = shape.hashes,
		.first_bucket = 2 + shape.words / BG_LINE_WORDS,
		.buckets = capacity / ENTRIES_PER_BUCKET + 1,
	};
	union bg_overlay_line *lines;
	int rc;

	if (capacity > LARGEST_TABLE)
		return bg_fail(err, -E2BIG, "there is room for %d bans or allows",
			       LARGEST_TABLE / 2);
	rc = bg_array_map_create(&table->map, "bg_overlay", sizeof(*lines),
				 header.first_bucket + header.buckets, true, err);
	if (rc)
		return rc;
	bg_random_bytes(&header.seed, sizeof(header.seed));
	lines = table->map.data;
	lines[0].header = header;
	table->capacity = capacity;
	table->gate = bg_counting_gate_new((uint64_t *)&lines[1], shape);
	return table->gate ? 0 : bg_fail_memory(err);
}

static struct bg_overlay_slot *bucket_of(const struct table *table, uint64_t hash, bool second)
{
	const struct bg_overlay_header *header = header_of(table);
	union bg_overlay_line *lines = table->map.data;

	return lines[header->first_bucket + (second ? bg_second_bucket(hash, header->buckets)
						    : bg_first_bucket(hash, header->buckets))]
		.slots;
}

static uint64_t state_of(const struct bg_overlay_key *key, enum bg_overlay_flag mark,
			 uint64_t until)
{
	return until << BG_STATE_UNTIL_SHIFT | key->shape << BG_STATE_SHAPE_SHIFT | mark;
}

static struct bg_overlay_slot *
find_slot(const struct table *table, const struct bg_overlay_key *key, enum bg_overlay_flag mark)
{
	uint64_t hash = bg_overlay_hash(header_of(table), key);

	for (int choice = 0; choice < 2; choice++) {
		struct bg_overlay_slot *slots = bucket_of(table, hash, choice);

		for (int i = 0; i < BG_LINE_SLOTS; i++)
			if (slots[i].low == key->low && slots[i].high == key->high &&
			    (uint16_t)slots[i].state == state_of(key, mark, 0))
				return &slots[i];
	}
	return NULL;
}

static void note_length(struct bg_overlay_header *header, uint64_t shape)
{
	enum bg_family family = shape >> 8;
	uint8_t *lengths = &header->lengths[bg_overlay_length_index(family, 0)];
	uint32_t count = header->length_counts[family];

	if (memchr(lengths, (uint8_t)shape, count))
		return;
	lengths[count] = shape;
	store(header->length_counts[family], count + 1);
}

/* The gate's bits are set before the entry appears. False if both buckets are full. */
static bool insert(struct table *table, const struct bg_overlay_key *key, uint64_t state)
{
	uint64_t hash = bg_overlay_hash(header_of(table), key);
	struct bg_overlay_slot *free_slots[2] = {0}, *slot;
	int free_counts[2] = {0};

	for (int choice = 0; choice < 2; choice++) {
		struct bg_overlay_slot *slots = bucket_of(table, hash, choice);

		for (int i = 0; i < BG_LINE_SLOTS; i++)
			if (!slots[i].state) {
				free_slots[choice] = &slots[i];
				free_counts[choice]++;
			}
	}
	slot = free_slots[free_counts[1] > free_counts[0]];
	if (!slot)
		return false;
	bg_counting_gate_add(table->gate, hash);
	if (key->shape != BG_SHAPE_NAME)
		note_length(header_of(table), key->shape);
	store(slot->high, key->high);
	store(slot->low, key->low);
	store(slot->hash, key->hash);
	store(slot->state, state);
	return true;
}

static void prefetch(const struct table *table, const struct bg_overlay_key *key)
{
	uint64_t hash = bg_overlay_hash(header_of(table), key);

	bg_counting_gate_prefetch(table->gate, hash);
	for (int choice = 0; choice < 2; choice++)
		for (int i = 0; i < BG_LINE_SLOTS; i += SLOTS_PER_CACHE_LINE)
			__builtin_prefetch(&bucket_of(table, hash, choice)[i], 1);
}

void bg_overlay_prefetch(const struct bg_overlay *overlay, const struct bg_overlay_key *key)
{
	prefetch(&overlay->table, key);
}

static struct bg_overlay_key key_in(const struct bg_overlay_slot *slot)
{
	return (struct bg_overlay_key){slot->high, slot->low, slot->hash,
				       (uint16_t)slot->state >> BG_STATE_SHAPE_SHIFT};
}

static bool copy_entries(struct table *to, const struct table *from)
{
	const struct bg_overlay_header *header = header_of(from);
	const struct bg_overlay_slot *slots =
		((const union bg_overlay_line *)from->map.data)[header->first_bucket].slots;
	size_t count = (size_t)header->buckets * BG_LINE_SLOTS;

	for (size_t i = 0; i < count; i++) {
		const struct bg_overlay_slot *soon =
			&slots[MIN(i + BG_OVERLAY_LOOKAHEAD, count - 1)];
		struct bg_overlay_key key = key_in(&slots[i]), soon_key = key_in(soon);

		if (soon->state)
			prefetch(to, &soon_key);
		if (slots[i].state && !insert(to, &key, slots[i].state))
			return false;
	}
	return true;
}

/* The new table is whole before the kernel sees it, so there is no gap. */
static int rebuild(struct bg_overlay *overlay, size_t capacity, struct bg_error *err)
{
	for (;; capacity += capacity / 4) {
		bg_scoped(close_table) struct table made = {0};
		struct table old = overlay->table;
		int rc = make_table(&made, capacity, overlay->target_rate, err);

		if (!rc && old.map.data && !copy_entries(&made, &old))
			continue;
		if (!rc && overlay->published)
			rc = bg_array_map_publish(&made.map, overlay->slots_fd, overlay->id, err);
		if (rc)
			return rc;
		overlay->table = made;
		made = old;
		return 0;
	}
}

static void share_hint(const struct bg_overlay *overlay, uint64_t block, uint8_t hint)
{
	struct bg_overlay_hints *shared = hints_of(overlay);
	uint64_t summary = block / BG_HINTS_PER_SUMMARY;
	uint8_t any = 0;

	if (shared->blocks[block] == hint)
		return;
	/* The summary never lacks a hint, even if the daemon dies here. */
	store(shared->summaries[summary], shared->summaries[summary] | hint);
	store(shared->blocks[block], hint);
	for (int i = 0; i < BG_HINTS_PER_SUMMARY; i++)
		any |= shared->blocks[summary * BG_HINTS_PER_SUMMARY + i];
	store(shared->summaries[summary], any);
}

static void count_hint(struct bg_overlay *overlay, uint64_t block, uint32_t bit, int change)
{
	uint8_t *own = &overlay->hints[block];

	overlay->hint_counts[block][bit] += change;
	*own = overlay->hint_counts[block][bit] ? *own | 1 << bit : *own & ~(1 << bit);
	share_hint(overlay, block,
		   overlay->published ? *own : *own | hints_of(overlay)->blocks[block]);
}

static void count_hints(struct bg_overlay *overlay, const struct bg_overlay_key *key, int change)
{
	struct bg_address address = {key->high, key->low};
	enum bg_family family = key->shape >> 8;
	uint32_t length = key->shape & 0xff, far_length = bg_coarse_hint_length(family);
	uint32_t blocks = length < far_length ? MIN(1U << (far_length - length),
						    length ? BG_HINTS / 2 : BG_HINTS)
					      : 1;
	uint64_t first = length < bg_fine_hint_length(family) ? bg_coarse_hint(family, address)
							      : bg_fine_hint(family, address);

	for (uint32_t i = 0; i < blocks; i++)
		count_hint(overlay, first + i, bg_hint_bit(family, length), change);
}

static void share_totals(const struct bg_overlay *overlay)
{
	store(hints_of(overlay)->addresses, overlay->addresses);
	store(hints_of(overlay)->names, overlay->names);
}

static void count_entry(struct bg_overlay *overlay, const struct bg_overlay_key *key,
			enum bg_overlay_flag mark, int change)
{
	overlay->by_mark[mark] += change;
	if (key->shape == BG_SHAPE_NAME) {
		overlay->names += change;
	} else {
		overlay->addresses += change;
		count_hints(overlay, key, change);
	}
	if (overlay->published)
		share_totals(overlay);
}

static size_t entries_of(const struct bg_overlay *overlay)
{
	return overlay->addresses + overlay->names;
}

int bg_overlay_new(struct bg_overlay **overlay, const struct bg_datapath *datapath,
		   enum bg_overlay_id id, double target_rate, struct bg_error *err)
{
	struct bg_overlay *made = calloc(1, sizeof(*made));
	int rc;

	if (!made)
		return bg_fail_memory(err);
	made->id = id;
	made->target_rate = target_rate;
	made->slots_fd = fcntl(bg_datapath_map(datapath, "bg_overlays"), F_DUPFD_CLOEXEC, 3);
	rc = bg_array_map_open(&made->control,
			       fcntl(bg_datapath_map(datapath, "bg_control"), F_DUPFD_CLOEXEC, 3),
			       err)
		     ?: rebuild(made, SMALLEST_TABLE, err);
	if (rc)
		bg_overlay_free(made);
	else
		*overlay = made;
	return rc;
}

int bg_overlay_publish(struct bg_overlay *overlay, struct bg_error *err)
{
	int rc = bg_array_map_publish(&overlay->table.map, overlay->slots_fd, overlay->id, err);

	if (rc)
		return rc;
	overlay->published = true;
	share_totals(overlay);
	/* Clears the hints of the table that was there before. */
	for (size_t block = 0; block < bg_count_of(overlay->hints); block++)
		share_hint(overlay, block, overlay->hints[block]);
	return 0;
}

void bg_overlay_free(struct bg_overlay *overlay)
{
	if (!overlay)
		return;
	close_table(&overlay->table);
	bg_array_map_close(&overlay->control);
	bg_close(&overlay->slots_fd);
	free(overlay);
}

int bg_overlay_reserve(struct bg_overlay *overlay, size_t extra, struct bg_error *err)
{
	size_t wanted = entries_of(overlay) + extra;

	return wanted <= overlay->table.capacity ? 0 : rebuild(overlay, wanted + wanted / 2, err);
}

int bg_overlay_shrink(struct bg_overlay *overlay, struct bg_error *err)
{
	size_t enough = 2 * entries_of(overlay) + SMALLEST_TABLE;

	return overlay->table.capacity > 4 * enough ? rebuild(overlay, enough, err) : 0;
}

int bg_overlay_set(struct bg_overlay *overlay, const struct bg_overlay_key *key,
		   enum bg_overlay_flag mark, uint64_t until, struct bg_error *err)
{
	struct bg_overlay_slot *slot = find_slot(&overlay->table, key, mark);
	uint64_t state = state_of(key, mark, until);
	int rc;

	if (slot) {
		store(slot->state, state);
		return 0;
	}
	rc = bg_overlay_reserve(overlay, 1, err);
	while (!rc && !insert(&overlay->table, key, state))
		rc = rebuild(overlay, overlay->table.capacity + overlay->table.capacity / 4, err);
	if (!rc)
		count_entry(overlay, key, mark, 1);
	return rc;
}

void bg_overlay_unset(struct bg_overlay *overlay, const struct bg_overlay_key *key,
		      enum bg_overlay_flag mark)
{
	struct bg_overlay_slot *slot = find_slot(&overlay->table, key, mark);

	if (!slot)
		return;
	store(slot->state, 0);
	bg_counting_gate_remove(overlay->table.gate,
				bg_overlay_hash(header_of(&overlay->table), key));
	count_entry(overlay, key, mark, -1);
}

union bg_overlay_line *bg_overlay_lines(const struct bg_overlay *overlay)
{
	return overlay->table.map.data;
}

struct bg_overlay_info bg_overlay_info(const struct bg_overlay *overlay)
{
	const struct bg_overlay_header *header = header_of(&overlay->table);

	return (struct bg_overlay_info){
		.entries = entries_of(overlay),
		.bytes = overlay->table.map.size,
		.map_id = overlay->table.map.id,
		.gate = {header->gate_words, header->gate_hashes},
		.health = bg_counting_gate_health(overlay->table.gate),
	};
}

uint64_t bg_overlay_until(const struct bg_overlay *overlay, const struct bg_overlay_key *key,
			  enum bg_overlay_flag mark)
{
	const struct bg_overlay_slot *slot = find_slot(&overlay->table, key, mark);

	return slot ? slot->state >> BG_STATE_UNTIL_SHIFT : 0;
}

size_t bg_overlay_count(const struct bg_overlay *overlay, enum bg_overlay_flag mark)
{
	return overlay->by_mark[mark];
}
