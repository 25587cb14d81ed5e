/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "datapath/types.h"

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
typedef __u16 bg_ruling;

BG_INLINE bg_ruling bg_ruling_of(enum bg_action action, __u32 list, bool silent)
{
	return action << 14 | (BG_LIST_IDS - 1 - list) << 1 | silent;
}

BG_INLINE enum bg_action bg_ruling_action(bg_ruling ruling)
{
	return ruling >> 14;
}

BG_INLINE __u32 bg_ruling_list(bg_ruling ruling)
{
	return ~ruling >> 1 & (BG_LIST_IDS - 1);
}

BG_INLINE bool bg_ruling_is_silent(bg_ruling ruling)
{
	return ruling & 1;
}

BG_INLINE bg_ruling bg_ruling_max(bg_ruling a, bg_ruling b)
{
	return a > b ? a : b;
}

/*
 * An allow only speaks for its own key, so it is taken out before the rulings on a packet's source,
 * destination and name are combined.
 */
BG_INLINE bg_ruling bg_ruling_enforced(bg_ruling ruling)
{
	return bg_ruling_action(ruling) == BG_ALLOW ? 0 : ruling;
}

/* An address has two rulings: for conversations that it starts, and for those started towards it.
 */
typedef __u32 bg_outcome;

BG_INLINE bg_outcome bg_outcome_of(bg_ruling from, bg_ruling to)
{
	return (__u32)from << 16 | to;
}

BG_INLINE bg_ruling bg_outcome_from(bg_outcome outcome)
{
	return outcome >> 16;
}

BG_INLINE bg_ruling bg_outcome_to(bg_outcome outcome)
{
	return outcome;
}

BG_INLINE bg_outcome bg_outcome_max(bg_outcome a, bg_outcome b)
{
	return bg_outcome_of(bg_ruling_max(bg_outcome_from(a), bg_outcome_from(b)),
			     bg_ruling_max(bg_outcome_to(a), bg_outcome_to(b)));
}

/* What is left to enforce once the overlay has had its say. */
BG_INLINE bg_outcome bg_outcome_enforced(bg_outcome listed, bg_ruling overlay)
{
	return bg_outcome_of(bg_ruling_enforced(bg_ruling_max(bg_outcome_from(listed), overlay)),
			     bg_ruling_enforced(bg_ruling_max(bg_outcome_to(listed), overlay)));
}
