/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The kernel's verdict on a key, from the kernel's own maps and code, and the rules behind it. */

#include "daemon/enforce/active.h"

/* Valid for one turn of the loop, and until the overlay is edited. */
struct bg_lookup {
	struct bg_active *active;
	const struct bg_image *image;
	const struct bg_control *control;
	union bg_overlay_line *tables[BG_OVERLAYS];
	bool paused;
	/* By list id, looked up on first use. */
	struct bg_list *lists[BG_LIST_IDS];
};

void bg_lookup_init(struct bg_lookup *lookup, struct bg_active *active);

/*
 * The ruling that decides, allows included. Where directions differ, it is the harsher. A URL whose
 * host is an address is also judged as that address. A prefix or range is judged by the rules that
 * cover all of it.
 */
bg_verdict bg_lookup_key(struct bg_lookup *lookup, const struct bg_rule *key);
/* Starts the memory reads of bg_lookup_key(), so that those of several keys overlap. */
void bg_lookup_prefetch(const struct bg_lookup *lookup, const struct bg_rule *key);
/* The ruling that would decide if the key were banned. */
bg_verdict bg_lookup_ban(struct bg_lookup *lookup, const struct bg_rule *key);
/* BG_PASS, BG_FLAG or BG_DROP. */
enum bg_action bg_lookup_action(const struct bg_lookup *lookup, bg_verdict ruling);
/* The narrowest rule of the ruling's list that matches. False if it has gone or cannot be read. */
bool bg_lookup_rule(struct bg_lookup *lookup, const struct bg_rule *key, bg_verdict ruling,
		    struct bg_rule *rule);

/* NULL for an id that is no list of this version. */
struct bg_list *bg_lookup_list(struct bg_lookup *lookup, uint32_t id);
/* "@protection", "@allows", "@bans", the list's name, or "-". */
const char *bg_list_name(const struct bg_version *version, uint32_t id);

struct bg_match {
	const struct bg_rule *rule;
	bg_verdict ruling;
	/* Why the rule does not count, or NULL. */
	const char *void_because;
	/* An overlay entry's end, in milliseconds since boot. */
	uint64_t until;
};

/* Returns false to stop. */
typedef bool bg_match_visitor(const struct bg_match *match, void *context);

/* Every protection, allow, ban and rule that covers the key. `reads` may be NULL. */
void bg_lookup_matches(struct bg_lookup *lookup, const struct bg_rule *key, bg_match_visitor *visit,
		       void *context, struct bg_segment_reads *reads);
