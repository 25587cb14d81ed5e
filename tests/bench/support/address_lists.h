/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Seeded address lists with the shapes of published ones, and traffic to try them with. */

#include "base/array.h"
#include "compile/safety.h"

struct address_list {
	enum bg_rule_kind family;
	const struct list_shape *shape;
	uint64_t random;
	/* Prefixes, none inside another, in ascending order. */
	bg_array(struct bg_range) rules;
};

/* The shapes are in address_lists.c. Every address is public, so protection takes none away. */
struct address_list address_list_make(const char *shape, enum bg_rule_kind family, size_t count);
/* From three words: the shape, "4" or "6", and the count. */
struct address_list address_list_from_arguments(char *const *words);
void address_list_free(struct address_list *list);

/* An address under a random rule, or one that no rule covers from the networks around them. */
bg_u128 address_list_pick(struct address_list *list, bool listed);

/* Network order: 4 bytes or 16. */
size_t address_to_bytes(enum bg_rule_kind family, bg_u128 address, void *out);
