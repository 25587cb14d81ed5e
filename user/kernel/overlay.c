/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kernel/overlay.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/scope.h"

enum { SMALLEST_TABLE = 256, LARGEST_TABLE = 1 << 25 };

/* Choosing the emptier of two buckets, eight slots rarely overflow at five entries a bucket. */
enum { ENTRIES_PER_BUCKET = 5 };

enum { SLOTS_PER_CACHE_LINE = 2 };

/* What one step of a resize or an audit reads, in well under a millisecond. */
enum { SLOTS_PER_STEP = 1024 };

struct table {
	struct bg_array_map map;
	struct bg_counting_gate *gate;
	size_t capacity;
	/* A bit for each slot. It means something only during an audit. */
	uint64_t *vouched;
};

struct bg_overlay_resize {
	/* NULL once the resize has ended. The publishing thread reads it under the lock. */
	struct bg_overlay *overlay;
	size_t capacity;
	double target_rate;
	/* The new table, or the old one once they have changed places. */
	struct table table;
	/* So many of the old table's slots are copied. Edits of those go to both tables. */
	size_t copied;
	pthread_mutex_t lock;
	bool is_published;
};

struct bg_overlay {
	enum bg_overlay_id id;
	double target_rate;
	int slots_fd;
	bool published;
	struct table table;
	struct bg_array_map control;
	struct bg_overlay_resize *resize;
	uint32_t audits;
	uint32_t addresses, names, expected_names;
	uint32_t hint_counts[BG_HINT_TABLES * BG_HINTS][BG_HINT_BITS];
	/* The hints of these entries alone. The kernel's may have those of an earlier table too. */
	uint8_t hints[BG_HINT_TABLES * BG_HINTS];
	uint32_t by_flag[BG_OVERLAY_FLAGS + 1];
};

#define store(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

static struct bg_overlay_header *header_of(const struct table *table)
{
	return table->map.data;
}

static struct bg_overlay_slot *slots_of(const struct table *table)
{
	return ((union bg_overlay_line *)table->map.data)[header_of(table)->first_bucket].slots;
}

static size_t slot_count(const struct table *table)
{
	return (size_t)header_of(table)->buckets * BG_LINE_SLOTS;
}

static size_t vouched_bytes(const struct table *table)
{
	return (slot_count(table) / 64 + 1) * sizeof(uint64_t);
}

static bool is_vouched(const struct table *table, size_t index)
{
	return table->vouched[index / 64] >> index % 64 & 1;
}

static void vouch(struct table *table, const struct bg_overlay_slot *slot, bool is_due)
{
	size_t index = slot - slots_of(table);

	table->vouched[index / 64] &= ~(1ULL << index % 64);
	table->vouched[index / 64] |= (uint64_t)is_due << index % 64;
}

static struct bg_overlay_hints *hints_of(const struct bg_overlay *overlay)
{
	return &((struct bg_control *)overlay->control.data)->hints[overlay->id];
}

static void close_table(struct table *table)
{
	bg_counting_gate_free(bg_move(&table->gate));
	free(bg_move(&table->vouched));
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
	table->vouched = calloc(1, vouched_bytes(table));
	return table->gate && table->vouched ? 0 : bg_fail_memory(err);
}

static struct bg_overlay_slot *bucket_of(const struct table *table, uint64_t hash, bool second)
{
	const struct bg_overlay_header *header = header_of(table);
	union bg_overlay_line *lines = table->map.data;

	return lines[header->first_bucket + (second ? bg_second_bucket(hash, header->buckets)
						    : bg_first_bucket(hash, header->buckets))]
		.slots;
}

static uint64_t state_of(const struct bg_overlay_key *key, enum bg_overlay_flag flag,
			 uint64_t until)
{
	return until << BG_STATE_UNTIL_SHIFT | key->shape << BG_STATE_SHAPE_SHIFT | flag;
}

static struct bg_overlay_slot *
find_slot(const struct table *table, const struct bg_overlay_key *key, enum bg_overlay_flag flag)
{
	uint64_t hash = bg_overlay_hash(header_of(table), key);

	for (int choice = 0; choice < 2; choice++) {
		struct bg_overlay_slot *slots = bucket_of(table, hash, choice);

		for (int i = 0; i < BG_LINE_SLOTS; i++)
			if (slots[i].low == key->low && slots[i].high == key->high &&
			    (uint16_t)slots[i].state == state_of(key, flag, 0))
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

/* The gate's bits are set before the entry appears. NULL if both buckets are full. */
static struct bg_overlay_slot *insert(struct table *table, const struct bg_overlay_key *key,
				      uint64_t state)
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
		return NULL;
	bg_counting_gate_add(table->gate, hash);
	if (key->shape != BG_SHAPE_NAME)
		note_length(header_of(table), key->shape);
	store(slot->high, key->high);
	store(slot->low, key->low);
	store(slot->hash, key->hash);
	store(slot->state, state);
	vouch(table, slot, true);
	return slot;
}

static void erase(struct table *table, struct bg_overlay_slot *slot,
		  const struct bg_overlay_key *key)
{
	store(slot->state, 0);
	bg_counting_gate_remove(table->gate, bg_overlay_hash(header_of(table), key));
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
	enum bg_family family = key->shape >> 8;

	prefetch(&overlay->table, key);
	if (key->shape != BG_SHAPE_NAME)
		__builtin_prefetch(overlay->hint_counts[bg_fine_hint(
					   family, (struct bg_address){key->high, key->low})],
				   1);
}

static struct bg_overlay_key key_in(const struct bg_overlay_slot *slot)
{
	return (struct bg_overlay_key){.high = slot->high,
				       .low = slot->low,
				       .hash = slot->hash,
				       .shape = (uint16_t)slot->state >> BG_STATE_SHAPE_SHIFT};
}

/* False if an entry finds no room. */
static bool copy_slots(struct table *to, const struct table *from, size_t first, size_t end)
{
	const struct bg_overlay_slot *slots = slots_of(from);

	for (size_t i = first; i < end; i++) {
		const struct bg_overlay_slot *soon = &slots[MIN(i + BG_OVERLAY_LOOKAHEAD, end - 1)];
		struct bg_overlay_key key = key_in(&slots[i]), soon_key = key_in(soon);
		const struct bg_overlay_slot *copy;

		if (soon->state)
			prefetch(to, &soon_key);
		if (!slots[i].state)
			continue;
		copy = insert(to, &key, slots[i].state);
		if (!copy)
			return false;
		vouch(to, copy, is_vouched(from, i));
	}
	return true;
}

int bg_overlay_resize_new(struct bg_overlay_resize **resize, struct bg_overlay *overlay,
			  size_t capacity, struct bg_error *err)
{
	struct bg_overlay_resize *made = malloc(sizeof(*made));

	if (!made)
		return bg_fail_memory(err);
	*made = (struct bg_overlay_resize){
		.overlay = overlay, .capacity = capacity, .target_rate = overlay->target_rate};
	pthread_mutex_init(&made->lock, NULL);
	*resize = overlay->resize = made;
	return 0;
}

int bg_overlay_resize_allocate(struct bg_overlay_resize *resize, struct bg_error *err)
{
	int rc = make_table(&resize->table, resize->capacity, resize->target_rate, err);
	const volatile char *bytes = resize->table.map.data;
	size_t page = getpagesize();

	/* Some kernels map a page on its first use, which the table's owner must not wait for. */
	for (size_t at = 0; !rc && at < resize->table.map.size; at += page)
		(void)bytes[at];
	return rc;
}

bool bg_overlay_resize_copy(struct bg_overlay_resize *resize)
{
	const struct table *old = resize->overlay ? &resize->overlay->table : NULL;
	size_t first = resize->copied;

	if (!old)
		return false;
	resize->copied = MIN(first + SLOTS_PER_STEP, slot_count(old));
	if (copy_slots(&resize->table, old, first, resize->copied))
		return resize->copied < slot_count(old);
	bg_overlay_resize_end(resize);
	return false;
}

int bg_overlay_resize_publish(struct bg_overlay_resize *resize, struct bg_error *err)
{
	int rc = 0;

	pthread_mutex_lock(&resize->lock);
	if (resize->overlay) {
		rc = bg_array_map_publish(&resize->table.map, resize->overlay->slots_fd,
					  resize->overlay->id, err);
		resize->is_published = !rc;
	}
	pthread_mutex_unlock(&resize->lock);
	return rc;
}

void bg_overlay_resize_end(struct bg_overlay_resize *resize)
{
	struct bg_overlay *overlay = resize->overlay;

	if (!overlay)
		return;
	pthread_mutex_lock(&resize->lock);
	if (resize->is_published) {
		struct table old = overlay->table;

		overlay->table = resize->table;
		resize->table = old;
	}
	overlay->resize = NULL;
	resize->overlay = NULL;
	pthread_mutex_unlock(&resize->lock);
}

void bg_overlay_resize_free(struct bg_overlay_resize *resize)
{
	close_table(&resize->table);
	pthread_mutex_destroy(&resize->lock);
	free(resize);
}

/* The table of a resize, if that has copied the slot already. */
static struct table *mirror_of(const struct bg_overlay *overlay, const struct bg_overlay_slot *slot)
{
	struct bg_overlay_resize *resize = overlay->resize;

	return resize && (size_t)(slot - slots_of(&overlay->table)) < resize->copied
		       ? &resize->table
		       : NULL;
}

/* The new table is whole before the kernel sees it, so there is no gap. */
static int rebuild(struct bg_overlay *overlay, size_t capacity, struct bg_error *err)
{
	if (overlay->resize)
		bg_overlay_resize_end(overlay->resize);
	for (;; capacity += capacity / 4) {
		bg_scoped(close_table) struct table made = {0};
		struct table old = overlay->table;
		int rc = make_table(&made, capacity, overlay->target_rate, err);

		if (!rc && old.map.data && !copy_slots(&made, &old, 0, slot_count(&old)))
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
	uint32_t length = key->shape & 0xff, coarse_length = bg_coarse_hint_length(family);
	uint32_t blocks = length < coarse_length ? MIN(1U << (coarse_length - length),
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
	store(hints_of(overlay)->names, overlay->names + overlay->expected_names);
}

static void count_entry(struct bg_overlay *overlay, const struct bg_overlay_key *key,
			enum bg_overlay_flag flag, int change)
{
	overlay->by_flag[flag] += change;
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

size_t bg_overlay_room(const struct bg_overlay *overlay)
{
	size_t capacity = overlay->table.capacity;

	if (overlay->resize)
		capacity = MIN(capacity, overlay->resize->capacity);
	return capacity - MIN(capacity, entries_of(overlay));
}

size_t bg_overlay_grown_capacity(const struct bg_overlay *overlay, size_t extra)
{
	size_t wanted = entries_of(overlay) + extra;

	return wanted + wanted / 2;
}

size_t bg_overlay_shrunk_capacity(const struct bg_overlay *overlay)
{
	size_t enough = 2 * entries_of(overlay) + SMALLEST_TABLE;

	return overlay->table.capacity > 4 * enough ? enough : 0;
}

int bg_overlay_reserve(struct bg_overlay *overlay, size_t extra, struct bg_error *err)
{
	if (extra <= bg_overlay_room(overlay))
		return 0;
	return rebuild(overlay, bg_overlay_grown_capacity(overlay, extra), err);
}

/* Also vouches for the entry. */
static void restate(struct bg_overlay *overlay, struct bg_overlay_slot *slot,
		    const struct bg_overlay_key *key, uint64_t state)
{
	struct table *mirror = mirror_of(overlay, slot);
	struct bg_overlay_slot *copy =
		mirror ? find_slot(mirror, key, state & BG_OVERLAY_FLAGS) : NULL;

	store(slot->state, state);
	vouch(&overlay->table, slot, true);
	if (!copy)
		return;
	store(copy->state, state);
	vouch(mirror, copy, true);
}

static bool insert_and_mirror(struct bg_overlay *overlay, const struct bg_overlay_key *key,
			      uint64_t state)
{
	struct bg_overlay_slot *slot = insert(&overlay->table, key, state);
	struct table *mirror = slot ? mirror_of(overlay, slot) : NULL;

	if (!mirror || insert(mirror, key, state))
		return slot;
	erase(&overlay->table, slot, key);
	return false;
}

static int add(struct bg_overlay *overlay, const struct bg_overlay_key *key,
	       enum bg_overlay_flag flag, uint64_t until, struct bg_error *err)
{
	int rc = bg_overlay_reserve(overlay, 1, err);

	while (!rc && !insert_and_mirror(overlay, key, state_of(key, flag, until)))
		rc = rebuild(overlay, overlay->table.capacity + overlay->table.capacity / 4, err);
	if (!rc)
		count_entry(overlay, key, flag, 1);
	return rc;
}

int bg_overlay_set(struct bg_overlay *overlay, const struct bg_overlay_key *key,
		   enum bg_overlay_flag flag, uint64_t until, struct bg_error *err)
{
	struct bg_overlay_slot *slot = find_slot(&overlay->table, key, flag);

	if (!slot)
		return add(overlay, key, flag, until, err);
	restate(overlay, slot, key, state_of(key, flag, until));
	return 0;
}

int bg_overlay_extend(struct bg_overlay *overlay, const struct bg_overlay_key *key,
		      enum bg_overlay_flag flag, uint64_t until, struct bg_error *err)
{
	struct bg_overlay_slot *slot = find_slot(&overlay->table, key, flag);

	if (!slot)
		return add(overlay, key, flag, until, err);
	restate(overlay, slot, key, MAX(slot->state, state_of(key, flag, until)));
	return 0;
}

void bg_overlay_unset(struct bg_overlay *overlay, const struct bg_overlay_key *key,
		      enum bg_overlay_flag flag)
{
	struct bg_overlay_slot *slot = find_slot(&overlay->table, key, flag), *copy;
	struct table *mirror;

	if (!slot)
		return;
	mirror = mirror_of(overlay, slot);
	if (mirror && (copy = find_slot(mirror, key, flag)))
		erase(mirror, copy, key);
	erase(&overlay->table, slot, key);
	count_entry(overlay, key, flag, -1);
}

void bg_overlay_expect_names(struct bg_overlay *overlay, int change)
{
	overlay->expected_names += change;
	share_totals(overlay);
}

bool bg_overlay_is_in_kernel(const struct bg_overlay *overlay)
{
	const struct bg_overlay_resize *resize = overlay->resize;
	const struct bg_overlay_header *header = header_of(&overlay->table);
	uint32_t slot = overlay->id, id;

	if (bpf_map_lookup_elem(overlay->slots_fd, &slot, &id) ||
	    (id != overlay->table.map.id &&
	     !(resize && resize->copied && id == resize->table.map.id)))
		return false;
	return ((uint64_t)header->first_bucket + header->buckets) * sizeof(union bg_overlay_line) <=
		       overlay->table.map.size &&
	       header->buckets && 1 + header->gate_words / BG_LINE_WORDS < header->first_bucket;
}

void bg_overlay_audit_begin(struct bg_overlay_audit *audit, struct bg_overlay *overlay)
{
	*audit = (struct bg_overlay_audit){.overlay = overlay};
	if (overlay->audits++)
		return;
	memset(overlay->table.vouched, 0, vouched_bytes(&overlay->table));
	if (overlay->resize && overlay->resize->copied)
		memset(overlay->resize->table.vouched, 0, vouched_bytes(&overlay->resize->table));
}

void bg_overlay_vouch(struct bg_overlay *overlay, const struct bg_overlay_key *key,
		      enum bg_overlay_flag flag)
{
	struct bg_overlay_slot *slot = find_slot(&overlay->table, key, flag);

	if (slot)
		restate(overlay, slot, key, slot->state);
}

bool bg_overlay_audit_search(struct bg_overlay_audit *audit, enum bg_overlay_flag flag,
			     uint64_t now)
{
	const struct table *table = &audit->overlay->table;
	const struct bg_overlay_slot *slots = slots_of(table);

	if (audit->map_id != table->map.id)
		audit->next = 0;
	audit->map_id = table->map.id;
	for (size_t end = MIN(audit->next + SLOTS_PER_STEP, slot_count(table)); audit->next < end;
	     audit->next++) {
		uint64_t state = slots[audit->next].state;

		audit->has_strays |= state & flag && state >> BG_STATE_UNTIL_SHIFT > now &&
				     !is_vouched(table, audit->next);
	}
	return audit->next < slot_count(table);
}

void bg_overlay_audit_end(struct bg_overlay_audit *audit)
{
	audit->overlay->audits--;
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
			  enum bg_overlay_flag flag)
{
	const struct bg_overlay_slot *slot = find_slot(&overlay->table, key, flag);

	return slot ? slot->state >> BG_STATE_UNTIL_SHIFT : 0;
}

size_t bg_overlay_count(const struct bg_overlay *overlay, enum bg_overlay_flag flag)
{
	return overlay->by_flag[flag];
}
