/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * libbloomgate: five approximate-membership filters behind one interface.
 *
 * A filter answers "definitely not" or "maybe". It never says "not" for a key that it holds.
 *
 * Functions that can fail return 0 or a negative errno. Any number of threads may use a filter
 * through const pointers at once; a thread that changes it must have it alone.
 */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct bg_filter;

enum bg_filter_kind {
	/* Classic: k hashes over m bits. */
	BG_FILTER_BLOOM,
	/* Eight bits in one 32-byte block, so one memory read a key. The fastest. */
	BG_FILTER_BLOCKED,
	/* Four-bit counters in place of bits, so that keys can be removed. */
	BG_FILTER_COUNTING,
	/* Adds layers as it fills, and stays under its rate at any size. */
	BG_FILTER_SCALABLE,
	/* Fingerprints in buckets. Removes keys, and refuses keys when it is full. */
	BG_FILTER_CUCKOO,
};

#define BG_FILTER_KINDS 5
#define BG_FILTER_KEYS_MAX (UINT64_C(1) << 40)
#define BG_FILTER_RATE_MIN 1e-9

/* "bloom", "blocked", "counting", "scalable" or "cuckoo". NULL for any other value. */
const char *bg_filter_kind_name(enum bg_filter_kind kind);
/* The reverse. -EINVAL for any other name. */
int bg_filter_kind_parse(const char *name, enum bg_filter_kind *kind);

/* Making a filter */

struct bg_filter_options {
	enum bg_filter_kind kind;
	/* How many keys it is sized for. A scalable filter sizes its first layer by this. */
	uint64_t keys;
	/* The false-positive rate with that many keys: at least BG_FILTER_RATE_MIN, and below 1. */
	double rate;
	/* Keys the hash; 0 draws a random seed. Equal options and keys give equal bytes. */
	uint64_t seed;
};

struct bg_filter_shape {
	uint64_t bits;
	/* Places that a lookup reads: bits, counters or buckets. Of the newest layer. */
	uint32_t hashes;
	/* Cuckoo filters only. */
	uint32_t fingerprint_bits;
	/* The number of keys that it is sized for, and the false-positive rate to expect then. */
	uint64_t capacity;
	double expected_rate;
};

/* What bg_filter_new() would make. -EINVAL when an option is out of range. */
int bg_filter_plan(const struct bg_filter_options *options, struct bg_filter_shape *shape);
/* -EINVAL or -ENOMEM. */
int bg_filter_new(struct bg_filter **filter, const struct bg_filter_options *options);
/* The copy can be changed even when the original cannot. */
int bg_filter_copy(struct bg_filter **copy, const struct bg_filter *filter);
/* Freeing NULL does nothing. */
void bg_filter_free(struct bg_filter *filter);

/* One key. An integer is the same key as its eight little-endian bytes. */

/*
 * -ENOSPC from a full cuckoo filter, -ENOMEM from a scalable one that cannot grow, and -EROFS from
 * a view. A failure changes nothing. Past their capacity the other kinds only grow less exact.
 */
int bg_filter_add(struct bg_filter *filter, const void *key, size_t length);
int bg_filter_add_u64(struct bg_filter *filter, uint64_t key);

bool bg_filter_contains(const struct bg_filter *filter, const void *key, size_t length);
bool bg_filter_contains_u64(const struct bg_filter *filter, uint64_t key);

/*
 * Undoes one add in a counting or cuckoo filter; other kinds give -ENOTSUP. -ENOENT when the key
 * is definitely absent. Remove only what was added: removing a false positive erases other keys.
 * A key that is held 15 times over (8 in a cuckoo filter) has saturated, and stays for good.
 */
int bg_filter_remove(struct bg_filter *filter, const void *key, size_t length);
int bg_filter_remove_u64(struct bg_filter *filter, uint64_t key);

/* Batches: the result of one call a key, several times faster. */

struct bg_filter_key {
	const void *data;
	size_t length;
};

/* Stops at the first failure. `added`, unless NULL, receives the number of keys before it. */
int bg_filter_add_many(struct bg_filter *filter, const struct bg_filter_key *keys, size_t count,
		       size_t *added);
int bg_filter_add_many_u64(struct bg_filter *filter, const uint64_t *keys, size_t count,
			   size_t *added);

/* Sets found[i] for keys[i], and returns how many are true. */
size_t bg_filter_contains_many(const struct bg_filter *filter, const struct bg_filter_key *keys,
			       size_t count, bool *found);
size_t bg_filter_contains_many_u64(const struct bg_filter *filter, const uint64_t *keys,
				   size_t count, bool *found);

/*
 * Adds every key of `other`. -EINVAL unless both were made with the same options, seed included.
 * -ENOTSUP for scalable and cuckoo filters.
 */
int bg_filter_union(struct bg_filter *filter, const struct bg_filter *other);

/* Looking at a filter */

struct bg_filter_info {
	/* As it was made, with the seed in use. */
	struct bg_filter_options options;
	/* Of all layers together. */
	struct bg_filter_shape shape;
	uint32_t layers;
	/* Adds less removes. A scalable filter does not count a key that it seemed to hold. */
	uint64_t added;
};

/* Does not read the bits. */
struct bg_filter_info bg_filter_describe(const struct bg_filter *filter);

struct bg_filter_health {
	/* The share of bits, counters or slots in use. */
	double fill_ratio;
	/* Distinct keys, judged by the fill. */
	double estimated_keys;
	/* The chance that an absent key gets "maybe" now. */
	double predicted_rate;
};

/* Reads the whole filter. */
struct bg_filter_health bg_filter_measure(const struct bg_filter *filter);

/* Storing a filter. The format is versioned, checksummed and the same on every machine. */

size_t bg_filter_stored_size(const struct bg_filter *filter);
/* Fills bg_filter_stored_size() bytes. */
void bg_filter_store(const struct bg_filter *filter, void *buffer);
/* Writes the same bytes at the descriptor's position. */
int bg_filter_write(const struct bg_filter *filter, int fd);
/* Replaces the file in one step and syncs it. After a failure the old file is intact. */
int bg_filter_save(const struct bg_filter *filter, const char *path);

/*
 * These check every byte first, and refuse damage with -EBADMSG. After any failure `reason`, unless
 * NULL, points to a constant phrase that says why.
 *
 * A view reads the caller's bytes in place, so they must outlive it. They need no alignment,
 * though 64 bytes is fastest. bg_filter_map() gives a view of a file. Views cannot be changed.
 */
int bg_filter_view(struct bg_filter **filter, const void *bytes, size_t size, const char **reason);
int bg_filter_map(struct bg_filter **filter, const char *path, const char **reason);
/* Reads the file into memory, as a filter that can be changed. */
int bg_filter_load(struct bg_filter **filter, const char *path, const char **reason);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
