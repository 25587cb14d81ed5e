/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * An image is one version, compiled: this header, then the gates and exact tables that it points
 * to by byte offset. It is the single value of a BPF array map.
 */

#include "datapath/base/address.h"
#include "datapath/policy.h"

enum {
	/* The verifier allows no larger variable offset into a map value. */
	BG_IMAGE_MAX = (512 << 20) - 4096,
	/* This many bytes are readable at any offset that bg_image_at() accepts. */
	BG_IMAGE_SLACK = 256,
};

enum bg_gate_id { BG_GATE_IPV4, BG_GATE_IPV6, BG_GATE_NAMES, BG_GATES };

struct bg_gate {
	__u64 seed;
	__u32 offset;
	/* Zero when the gate has no keys. */
	__u32 words;
	__u32 hashes;
	__u32 keys;
	/* Measured when it was built, for the host: the bits of two doubles. */
	__u64 fill_ratio, predicted_rate;
};

struct bg_gate_counts {
	__u64 negatives, false_positives, hits;
};

/*
 * Single addresses are in a perfect hash table, so a lookup compares one slot. The hash picks a
 * group, and the group's 16-bit pilot steers its keys to slots that no other key has. A slot whose
 * outcome is zero is free.
 */
struct bg_slot4 {
	__u32 address;
	bg_verdict_pair outcome;
};

/* A keyed digest of 96 bits stands for the address, so that a million of them fit in a cache. */
struct bg_slot6 {
	__u64 hash;
	__u32 check;
	bg_verdict_pair outcome;
};

/* Prefixes and ranges are flattened into steps. Each step holds up to the start of the next. */
struct bg_interval4 {
	__u32 start;
	bg_verdict_pair outcome;
};

struct bg_interval6 {
	struct bg_address start;
	bg_verdict_pair outcome;
	__u32 zero;
};

/*
 * A directory settles most addresses in two reads, with no branch to mispredict. The first bits of
 * an address pick a row, and as many further bits as that row needs pick one of its cells. A row is
 * the offset of its cells in eighths, above the shift that leaves the cell's index. A cell is an
 * outcome, unless steps start within it: then it holds the offset of a branch of the tree below.
 */
enum { BG_ROW_SHIFT_BITS = 6, BG_CELL_TO_BRANCH = 1 << 29 };

_Static_assert((int)BG_IMAGE_MAX < BG_CELL_TO_BRANCH,
	       "offsets fit below a bit that no outcome has");

/*
 * A radix tree over the steps, keyed by an IPv4 address or the upper half of an IPv6 one. A node
 * spreads its branches over just the span in which its steps lie, so clustered prefixes cost few
 * levels. Branch 0 takes the keys below `base`, and branch `last` those above the span.
 */
enum { BG_TREE_DEPTH = 4, BG_SEARCH_STEPS = 27 };

struct bg_tree_node {
	__u64 base;
	__u32 shift;
	__u32 last;
};

/* With no steps to search, `target` is the outcome. Otherwise it is the first step's offset. */
struct bg_tree_branch {
	__u32 target;
	__u32 steps;
};

/* In `steps`: the target is the offset of another node. */
#define BG_BRANCH_TO_NODE 0xffffffffU

struct bg_address_index {
	__u32 pilots_offset, groups;
	__u32 slots_offset, slots;
	/* Zero when there are no ranges. */
	__u32 rows_offset;
	__u32 steps;
};

/* A domain or URL is 96 bits of its digest, in one of two buckets. A free slot is all zero. */
enum { BG_NAME_SLOTS = 4 };

/* An entry is a ruling and these. */
enum {
	BG_NAME_PRESENT = 1 << 16,
	/* An exception is here, so the ruling takes the place of those of wider keys. */
	BG_NAME_OVERRIDES = 1 << 17,
	/* On a host and "/": there are longer keys. */
	BG_NAME_HAS_PATHS = 1 << 18,
};

struct bg_name_slot {
	__u64 high;
	__u32 low;
	__u32 entry;
};

struct bg_name_bucket {
	struct bg_name_slot slots[BG_NAME_SLOTS];
};

struct bg_name_index {
	__u32 buckets_offset;
	__u32 buckets;
	/* Zero when there is no key of that kind to look for. */
	__u32 top_level_keys, url_keys;
	/* Whether any key drops. If none does, QUIC need not wait for the daemon. */
	__u32 drops, zero;
};

struct bg_image {
	__u64 version;
	__u64 size;
	/* Never zero. Images that agree on it give every address the same outcome. */
	__u64 address_digest;
	struct bg_gate gates[BG_GATES];
	struct bg_address_index addresses[BG_FAMILIES];
	struct bg_name_index names;
};

#ifdef __bpf__
/* The largest offset, which the loader fixes so that the verifier knows it. */
BG_INLINE __u32 bg_image_limit(void);
#endif

/* NULL only for an offset that no image holds. */
BG_INLINE const void *bg_image_at(const struct bg_image *image, __u64 offset)
{
#ifdef __bpf__
	bg_opaque(offset);
	if (bg_unlikely(offset > bg_image_limit()))
		return NULL;
#endif
	const char *bytes = (const char *)image + offset;

	if (!bytes)
		__builtin_unreachable();
	return bytes;
}

BG_INLINE bool bg_gate_says_maybe(const struct bg_image *image, const struct bg_gate *gate,
				  __u64 hash)
{
	const __u64 *word = bg_image_at(image, gate->offset + 8 * bg_scale(hash, gate->words));

	return word && bg_gate_word_holds(*word, hash, gate->hashes);
}

BG_INLINE __u64 bg_piloted_slot(__u64 hash, __u16 pilot, __u32 slots)
{
	return bg_scale((hash ^ pilot) * 0x9e3779b97f4a7c15ULL, slots);
}

BG_INLINE __u64 bg_first_bucket(__u64 hash, __u32 buckets)
{
	return bg_scale(hash, buckets);
}

BG_INLINE __u64 bg_second_bucket(__u64 hash, __u32 buckets)
{
	return bg_scale(bg_rehash(hash), buckets);
}
