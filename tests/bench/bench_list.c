/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * bench_list SHAPE 4|6 COUNT [clean|listed KEYS]
 *
 * Prints the rules of a list in random order, or addresses to try against it.
 */

#include <err.h>
#include <stdio.h>
#include <string.h>

#include "bench/support/address_lists.h"

static void print(enum bg_rule_kind family, struct bg_range range)
{
	static struct bg_rule rule;
	char text[BG_RULE_TEXT_MAX];

	rule.kind = family;
	rule.range = range;
	bg_rule_format(&rule, text);
	puts(text);
}

int main(int argc, char **argv)
{
	struct address_list list;

	if (argc != 4 && argc != 6)
		errx(2, "usage: bench_list SHAPE 4|6 COUNT [clean|listed KEYS]");
	list = address_list_from_arguments(argv + 1);
	if (argc == 6) {
		for (size_t left = strtoul(argv[5], NULL, 10); left; left--) {
			bg_u128 address = address_list_pick(&list, !strcmp(argv[4], "listed"));

			print(list.family, (struct bg_range){address, address});
		}
		return 0;
	}
	for (size_t left = list.rules.count; left; left--) {
		struct bg_range *drawn = &list.rules.items[bg_scale(bg_mix(left), left)];

		print(list.family, *drawn);
		*drawn = list.rules.items[left - 1];
	}
	return 0;
}
