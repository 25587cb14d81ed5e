/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "datapath/base/types.h"

enum bg_action { BG_PASS, BG_FLAG, BG_DROP, BG_ALLOW };

/* Where a ruling comes from. Among equal actions the lower number wins. */
enum {
	BG_LIST_PROTECTION,
	BG_LIST_ALLOWS,
	BG_LIST_BANS,
	BG_LIST_FIRST,
	BG_LIST_IDS = 1024,
};

/*
 * An action, its list and whether it is silent, packed so that the larger number wins. That is the
 * whole order of verdicts: protection, allow, ban, drop, flag. Zero means that nothing matched.
 */
typedef __u16 bg_verdict;

BG_INLINE bg_verdict bg_verdict_of(enum bg_action action, __u32 list, bool silent)
{
	return action << 14 | (BG_LIST_IDS - 1 - list) << 1 | silent;
}

BG_INLINE enum bg_action bg_verdict_action(bg_verdict ruling)
{
	return ruling >> 14;
}

BG_INLINE __u32 bg_verdict_list(bg_verdict ruling)
{
	return ~ruling >> 1 & (BG_LIST_IDS - 1);
}

BG_INLINE bool bg_verdict_is_silent(bg_verdict ruling)
{
	return ruling & 1;
}

BG_INLINE bg_verdict bg_verdict_max(bg_verdict a, bg_verdict b)
{
	return a > b ? a : b;
}

/*
 * An allow only speaks for its own key, so it is taken out before the rulings on a packet's source,
 * destination and name are combined.
 */
BG_INLINE bg_verdict bg_verdict_enforced(bg_verdict ruling)
{
	return bg_verdict_action(ruling) == BG_ALLOW ? 0 : ruling;
}

/* An address has two rulings: for conversations that it starts, and for those started towards it.
 */
typedef __u32 bg_verdict_pair;

BG_INLINE bg_verdict_pair bg_verdict_pair_of(bg_verdict from, bg_verdict to)
{
	return (__u32)from << 16 | to;
}

BG_INLINE bg_verdict bg_verdict_pair_from(bg_verdict_pair outcome)
{
	return outcome >> 16;
}

BG_INLINE bg_verdict bg_verdict_pair_to(bg_verdict_pair outcome)
{
	return outcome;
}

BG_INLINE bg_verdict_pair bg_verdict_pair_max(bg_verdict_pair a, bg_verdict_pair b)
{
	return bg_verdict_pair_of(bg_verdict_max(bg_verdict_pair_from(a), bg_verdict_pair_from(b)),
				  bg_verdict_max(bg_verdict_pair_to(a), bg_verdict_pair_to(b)));
}

/* What is left to enforce once the overlay has had its say. */
BG_INLINE bg_verdict_pair bg_verdict_pair_enforced(bg_verdict_pair listed, bg_verdict overlay)
{
	return bg_verdict_pair_of(
		bg_verdict_enforced(bg_verdict_max(bg_verdict_pair_from(listed), overlay)),
		bg_verdict_enforced(bg_verdict_max(bg_verdict_pair_to(listed), overlay)));
}
