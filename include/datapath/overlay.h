/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * The overlay holds what changes by the second. It is two tables that the daemon edits in place
 * while the kernel reads them: one of bans, and one of everything that exempts.
 *
 * A table is an array of lines: a header, a gate, then buckets. A key is in one of two buckets,
 * once for each mark that it bears, and never moves. A full table is replaced by a larger one.
 */

#include "datapath/image.h"

enum bg_overlay_id { BG_OVERLAY_BANS, BG_OVERLAY_EXEMPTIONS, BG_OVERLAYS };

enum bg_mark {
	BG_MARK_BAN = 1,
	BG_MARK_ALLOW = 2,
	BG_MARK_PROTECTED = 4,
	/* A connected subnet, whose DHCP is protected. */
	BG_MARK_ON_LINK = 8,
	/* A client that name rules do not apply to. */
	BG_MARK_NAME_EXEMPT = 16,
	/* One of this host's own addresses. */
	BG_MARK_OWN = 32,
	BG_MARKS = 63,
};

/* For an address: bg_overlay_address_key(). For a name: its digest, and its gate hash. */
struct bg_overlay_key {
	__u64 high, low;
	__u64 hash;
	/* The family and prefix length, or BG_SHAPE_NAME. */
	__u64 shape;
};

enum { BG_SHAPE_NAME = 2 << 8 };

/* `state` is zero in a free slot, and is written last. */
struct bg_overlay_slot {
	__u64 high, low;
	__u64 hash;
	__u64 state;
};

/* A state is, from the top: the end in milliseconds since boot, the shape and the mark. */
enum { BG_STATE_SHAPE_SHIFT = 6, BG_STATE_UNTIL_SHIFT = 16 };
#define BG_FOREVER (~0ULL >> BG_STATE_UNTIL_SHIFT)

enum { BG_LINE_SLOTS = 8, BG_LINE_WORDS = 32, BG_LENGTHS_MAX = 33 + 129 };

struct bg_overlay_header {
	__u64 seed;
	__u32 gate_words, gate_hashes;
	__u32 first_bucket, buckets;
	/* The prefix lengths in use: IPv4 from index 0, IPv6 from 33. They only grow. */
	__u32 length_counts[BG_FAMILIES];
	__u8 lengths[BG_LENGTHS_MAX];
};

BG_INLINE __u32 bg_overlay_length_index(enum bg_family family, __u32 nth)
{
	return (family == BG_IPV4 ? 0 : 33) + nth;
}

union bg_overlay_line {
	struct bg_overlay_header header;
	__u64 words[BG_LINE_WORDS];
	struct bg_overlay_slot slots[BG_LINE_SLOTS];
};

_Static_assert(sizeof(union bg_overlay_line) == 256, "a line is the value of a shared map");

/*
 * Hints spare most packets the walk over a table. An entry at least as narrow as an IPv4 /24 or an
 * IPv6 /64 sets a near bit for that block. A wider one sets a far bit for each /16 that it touches.
 */
enum { BG_HINT_BITS = 1 << 16 };

struct bg_overlay_hints {
	/* Entries for addresses and for names. */
	__u32 addresses, names;
	__u64 bits[2 * BG_HINT_BITS / 64];
};

BG_INLINE __u32 bg_near_hint_length(enum bg_family family)
{
	return family == BG_IPV4 ? 24 : 64;
}

BG_INLINE __u64 bg_near_hint(enum bg_family family, struct bg_address address)
{
	return (family == BG_IPV4 ? address.low >> 8 : address.high) * 0x9e3779b97f4a7c15ULL >> 48;
}

BG_INLINE __u64 bg_far_hint(enum bg_family family, struct bg_address address)
{
	return BG_HINT_BITS + (family == BG_IPV4 ? (__u32)address.low >> 16 : address.high >> 48);
}

BG_INLINE bool bg_overlay_is_hinted(const struct bg_overlay_hints *hints, enum bg_family family,
				    struct bg_address address)
{
	__u64 near = bg_near_hint(family, address), far = bg_far_hint(family, address);

	return (bg_shift_right(hints->bits[near / 64], near) |
		bg_shift_right(hints->bits[far / 64], far)) &
	       1;
}

BG_INLINE struct bg_overlay_key bg_overlay_address_key(enum bg_family family,
						       struct bg_address address, __u32 length)
{
	struct bg_address prefix = bg_address_prefix(family, address, length);

	return (struct bg_overlay_key){prefix.high, prefix.low, 0, family << 8 | length};
}

/* A name brings a keyed hash of its own, so the gate can be asked before its digest is known. */
BG_INLINE __u64 bg_overlay_hash(const struct bg_overlay_header *header,
				const struct bg_overlay_key *key)
{
	if (key->shape == BG_SHAPE_NAME)
		return bg_mix(key->hash ^ header->seed);
	return bg_address_hash(BG_IPV6, (struct bg_address){key->high, key->low},
			       header->seed + key->shape);
}

BG_INLINE bg_ruling bg_marks_ruling(__u32 marks)
{
	if (marks & BG_MARK_PROTECTED)
		return bg_ruling_of(BG_ALLOW, BG_LIST_PROTECTION, false);
	if (marks & BG_MARK_ALLOW)
		return bg_ruling_of(BG_ALLOW, BG_LIST_ALLOWS, false);
	return marks & BG_MARK_BAN ? bg_ruling_of(BG_DROP, BG_LIST_BANS, false) : 0;
}
