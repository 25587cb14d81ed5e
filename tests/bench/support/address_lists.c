/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "bench/support/address_lists.h"

#include <err.h>
#include <string.h>

#include "base/scope.h"

/* A prefix length, and its share in thousandths. */
struct length_share {
	int length, share;
};

struct list_shape {
	const char *name;
	/* Lengths by family. Single addresses make up the rest. */
	const struct length_share *lengths[BG_FAMILIES];
	/* Thousandths of the rules that follow `lengths`. */
	int prefixes;
	/* Thousandths of the rules that start close to the rule before. */
	int neighbours;
};

static const struct length_share abuse4[] = {
	{31, 480}, {30, 150}, {29, 60}, {28, 30}, {27, 20}, {26, 10}, {25, 10}, {24, 150}, {23, 30},
	{22, 30},  {21, 10},  {20, 10}, {19, 5},  {18, 2},  {16, 2},  {14, 1},  {0}};
static const struct length_share abuse6[] = {{64, 500}, {56, 100}, {48, 250}, {44, 30}, {40, 40},
					     {36, 20},  {32, 40},  {29, 20},  {0}};
static const struct length_share country4[] = {{27, 2},   {26, 2},   {25, 3},  {24, 260}, {23, 140},
					       {22, 190}, {21, 100}, {20, 90}, {19, 65},  {18, 35},
					       {17, 22},  {16, 70},  {15, 10}, {14, 5},   {13, 3},
					       {12, 2},   {11, 1},   {0}};
static const struct length_share country6[] = {
	{48, 150}, {47, 10}, {46, 10}, {45, 10}, {44, 100}, {42, 10}, {40, 160}, {36, 100}, {33, 5},
	{32, 390}, {31, 10}, {30, 10}, {29, 15}, {28, 13},  {24, 5},  {22, 1},   {20, 1},   {0}};
static const struct length_share cloud4[] = {
	{31, 300}, {30, 70}, {29, 70}, {28, 70}, {27, 70}, {26, 70}, {25, 50}, {24, 170}, {23, 40},
	{22, 40},  {21, 20}, {20, 15}, {19, 5},  {18, 4},  {17, 2},  {16, 4},  {0}};
static const struct length_share cloud6[] = {
	{127, 20}, {126, 20}, {124, 30}, {123, 30}, {122, 30}, {120, 20}, {112, 20},
	{96, 20},  {80, 20},  {64, 80},  {62, 20},  {60, 30},  {56, 160}, {52, 30},
	{48, 210}, {46, 30},  {44, 30},  {40, 190}, {36, 8},   {32, 2},   {0}};

static const struct list_shape shapes[] = {
	{"singles", {0}, 0, 400},
	{"clustered", {0}, 0, 995},
	{"mixed", {abuse4, abuse6}, 20, 400},
	{"country", {country4, country6}, 1000, 700},
	{"cloud", {cloud4, cloud6}, 700, 950},
};

static uint64_t next_random(struct address_list *list)
{
	return bg_rehash(bg_mix(++list->random));
}

static uint32_t below(struct address_list *list, uint32_t count)
{
	return bg_scale(next_random(list), count);
}

static int bits_of(const struct address_list *list)
{
	return (int)bg_family_bits(bg_family_of(list->family));
}

static bg_u128 anywhere_in(struct address_list *list, struct bg_range prefix)
{
	bg_u128 random = (bg_u128)bg_mix(next_random(list)) << 64 | next_random(list) >> 32;

	return prefix.first |
	       ((random | next_random(list) >> 32 << 32) & (prefix.last - prefix.first));
}

static bool is_public4(uint32_t address)
{
	static const uint8_t shunned[] = {0, 10, 100, 127, 169, 172, 192, 198, 203};

	return address >> 24 < 224 && !memchr(shunned, (int)(address >> 24), sizeof(shunned));
}

/* IPv6 in use is a small part of the whole: the start of each registry's /12. */
static bg_u128 public_address(struct address_list *list)
{
	static const uint16_t registries[] = {0x2400, 0x2600, 0x2600, 0x2800,
					      0x2a00, 0x2a00, 0x2c00};
	bg_u128 address;

	if (list->family == BG_RULE_IPV6) {
		address = (bg_u128)registries[below(list, bg_count_of(registries))] << 112;
		return anywhere_in(list, bg_prefix_range(BG_RULE_IPV6, address, 13));
	}
	do
		address = next_random(list) >> 32;
	while (!is_public4(address));
	return address;
}

static int next_length(struct address_list *list)
{
	const struct length_share *each = list->shape->lengths[bg_family_of(list->family)];
	int left = (int)below(list, 1000);

	if ((int)below(list, 1000) >= list->shape->prefixes)
		return bits_of(list);
	while (each[1].length && (left -= each->share) >= 0)
		each++;
	return each->length;
}

/* A neighbour is in the same /24 or /64 as the rule before, or within 16 times its own size. */
static struct bg_range next_rule(struct address_list *list, bg_u128 previous)
{
	int length = next_length(list), block = list->family == BG_RULE_IPV4 ? 24 : 64;
	bg_u128 address = public_address(list);

	if (previous && (int)below(list, 1000) < list->shape->neighbours)
		address = anywhere_in(
			list, bg_prefix_range(list->family, previous,
					      length == bits_of(list) ? block : length - 3));
	return bg_prefix_range(list->family, address, length);
}

static int compare_rules(const void *left, const void *right)
{
	const struct bg_range *a = left, *b = right;

	if (a->first != b->first)
		return a->first < b->first ? -1 : 1;
	return (a->last < b->last) - (a->last > b->last);
}

static void drop_nested(struct address_list *list)
{
	struct bg_range *rules = list->rules.items;
	size_t kept = 0;

	qsort(rules, list->rules.count, sizeof(*rules), compare_rules);
	for (size_t i = 0; i < list->rules.count; i++)
		if (!kept || rules[i].first > rules[kept - 1].last)
			rules[kept++] = rules[i];
	list->rules.count = kept;
}

static bool is_listed(const struct address_list *list, bg_u128 address)
{
	const struct bg_range *rule = list->rules.items;

	for (size_t count = list->rules.count; count > 1; count -= count / 2)
		rule += rule[count / 2].first <= address ? count / 2 : 0;
	return rule && rule->first <= address && address <= rule->last;
}

struct address_list address_list_make(const char *shape, enum bg_rule_kind family, size_t count)
{
	struct address_list list = {.family = family, .random = count << 32};
	struct bg_range rule = {0};

	for (size_t i = 0; i < bg_count_of(shapes); i++)
		if (!strcmp(shapes[i].name, shape))
			list.shape = &shapes[i];
	if (!list.shape)
		errx(1, "there is no list shape '%s'", shape);
	if (!bg_array_reserve(&list.rules, count))
		errx(1, "out of memory");
	/* Some rules repeat or nest, so it takes a few passes. */
	while (list.rules.count < count) {
		size_t sorted = list.rules.count, filled = sorted;

		while (filled < count) {
			rule = next_rule(&list, rule.first);
			if ((family == BG_RULE_IPV6 || is_public4(rule.first)) &&
			    (!sorted || !is_listed(&list, rule.first)))
				list.rules.items[filled++] = rule;
		}
		list.rules.count = filled;
		drop_nested(&list);
	}
	return list;
}

struct address_list address_list_from_arguments(char *const *words)
{
	return address_list_make(words[0], *words[1] == '6' ? BG_RULE_IPV6 : BG_RULE_IPV4,
				 strtoul(words[2], NULL, 10));
}

void address_list_free(struct address_list *list)
{
	free(list->rules.items);
}

bg_u128 address_list_pick(struct address_list *list, bool listed)
{
	for (;;) {
		struct bg_range rule = list->rules.items[below(list, list->rules.count)];
		bg_u128 address;

		if (listed)
			return anywhere_in(list, rule);
		/* Half come from anywhere, and half from the /12 or /24 around some rule. */
		address = below(list, 2)
				  ? public_address(list)
				  : anywhere_in(list,
						bg_prefix_range(list->family, rule.first,
								list->family == BG_RULE_IPV4 ? 12
											     : 24));
		if (!is_listed(list, address))
			return address;
	}
}

size_t address_to_bytes(enum bg_rule_kind family, bg_u128 address, void *out)
{
	size_t size = family == BG_RULE_IPV4 ? 4 : 16;

	for (size_t i = size; i--; address >>= 8)
		((uint8_t *)out)[i] = address;
	return size;
}
