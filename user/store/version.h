/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* A version is a set of lists, each a segment with its options. */

#include "base/array.h"
#include "base/json.h"
#include "base/text.h"
#include "datapath/policy.h"
#include "store/segment.h"

enum bg_direction { BG_DIRECTION_BOTH, BG_DIRECTION_FROM, BG_DIRECTION_TO };

/* Who may edit a list. */
enum bg_origin { BG_ORIGIN_LOCAL, BG_ORIGIN_CONFIG, BG_ORIGIN_FLEET };

/* Indexed by the enums, and ended by NULL. They are stored in the catalog. */
extern const char *const bg_action_names[], *const bg_direction_names[], *const bg_origin_names[];

/* The index of `name`, or -1. */
int bg_name_index(const char *const names[], const char *name);

struct bg_list {
	/* Room for a prefix that tells fleet lists from local ones. */
	char name[BG_LABEL_MAX + 17];
	/* Its number in the kernel, kept for as long as it exists. */
	uint32_t id;
	struct bg_digest digest;
	enum bg_action action;
	enum bg_direction direction;
	bool silent, as_is;
	enum bg_origin origin;
	uint64_t rules;
	/* When its rules last changed, in seconds since 1970. */
	int64_t changed_at;
	/* NULL until opened. It is an older one when the list's own is damaged. */
	struct bg_segment *segment;
	/* If its own could not be opened though it is neither damaged nor missing: the errno. */
	int unreadable;
};

enum { BG_LISTS_MAX = 1000 };

struct bg_version {
	uint64_t number;
	int64_t created_at;
	char summary[160];
	/* Sorted by name. */
	bg_array(struct bg_list) lists;
};

void bg_version_free(struct bg_version *version);
/* The copy holds the segments too. */
bool bg_version_copy(struct bg_version *copy, const struct bg_version *version);
struct bg_list *bg_version_find(const struct bg_version *version, const char *name);
/* A new list, zero but for its name. NULL when memory runs out. */
struct bg_list *bg_version_add(struct bg_version *version, const char *name);
void bg_version_remove(struct bg_version *version, struct bg_list *list);

json_t *bg_list_json(const struct bg_list *list);

/* The same rules and options. Either may be NULL, for a list that does not exist. */
bool bg_list_equals(const struct bg_list *a, const struct bg_list *b);

static inline bg_verdict bg_list_verdict(const struct bg_list *list)
{
	return bg_verdict_of(list->action, list->id, list->silent);
}

/* Whether it loses private blocks, connected subnets and over-broad rules. */
static inline bool bg_list_is_guarded(const struct bg_list *list)
{
	return !list->as_is && list->action != BG_ALLOW;
}
