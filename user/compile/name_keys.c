/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "compile/name_keys.h"

#include <string.h>

/* Whether this URL is the first with a path of a run that shares its host. */
static bool starts_paths(const struct bg_rule_set *set, size_t index)
{
	struct bg_name_text url = bg_name_text_at(set, BG_SECTION_URLS, index), before;

	if (url.length == url.host_length + 1)
		return false;
	if (!index)
		return true;
	before = bg_name_text_at(set, BG_SECTION_URLS, index - 1);
	return before.length <= url.host_length + 1 ||
	       memcmp(before.bytes, url.bytes, url.host_length + 1) != 0;
}

static size_t count_keys(const struct bg_rule_set *set)
{
	size_t count = set->domains.count + set->urls.count;

	for (size_t i = 0; i < set->urls.count; i++)
		count += starts_paths(set, i);
	return count;
}

size_t bg_count_name_keys(const struct bg_compile_input *input)
{
	size_t count = 0;

	for (size_t i = 0; i < input->list_count; i++)
		count += count_keys(&input->lists[i].segment->rules) +
			 count_keys(&input->lists[i].segment->exceptions);
	return count;
}

void bg_each_host_with_paths(const struct bg_rule_set *set, bg_name_visitor *visit, void *context)
{
	for (size_t i = 0; i < set->urls.count; i++) {
		struct bg_name_text host = bg_name_text_at(set, BG_SECTION_URLS, i);

		host.length = host.host_length + 1;
		if (starts_paths(set, i))
			visit(context, host);
	}
}
