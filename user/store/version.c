/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "store/version.h"

_Static_assert(BG_LIST_FIRST + BG_LISTS_MAX <= BG_LIST_IDS,
	       "every list has a number in the kernel");

const char *const bg_action_names[] = {"pass", "flag", "drop", "allow", NULL};
const char *const bg_direction_names[] = {"both", "from", "to", NULL};
const char *const bg_origin_names[] = {"local", "config", "fleet", NULL};

int bg_name_index(const char *const names[], const char *name)
{
	for (int i = 0; names[i]; i++)
		if (!strcasecmp(names[i], name))
			return i;
	return -1;
}

void bg_version_free(struct bg_version *version)
{
	bg_array_each(list, &version->lists)
		bg_segment_close(list->segment);
	free(version->lists.items);
	*version = (struct bg_version){0};
}

bool bg_version_copy(struct bg_version *copy, const struct bg_version *version)
{
	*copy = *version;
	memset(&copy->lists, 0, sizeof(copy->lists));
	bg_array_each(list, &version->lists) {
		if (!bg_array_push(&copy->lists, *list))
			return false;
		if (list->segment)
			bg_segment_ref(list->segment);
	}
	return true;
}

static int compare_name(const void *name, const void *list)
{
	return strcmp(name, ((const struct bg_list *)list)->name);
}

struct bg_list *bg_version_find(const struct bg_version *version, const char *name)
{
	if (!version->lists.count)
		return NULL;
	return bsearch(name, version->lists.items, version->lists.count, sizeof(struct bg_list),
		       compare_name);
}

struct bg_list *bg_version_add(struct bg_version *version, const char *name)
{
	struct bg_list *list;

	if (!bg_array_reserve(&version->lists, 1))
		return NULL;
	list = &version->lists.items[version->lists.count++];
	for (; list > version->lists.items && strcmp(list[-1].name, name) > 0; list--)
		*list = list[-1];
	*list = (struct bg_list){0};
	bg_copy_string(list->name, name);
	return list;
}

void bg_version_remove(struct bg_version *version, struct bg_list *list)
{
	const struct bg_list *last = &version->lists.items[--version->lists.count];

	bg_segment_close(list->segment);
	memmove(list, list + 1, (last - list) * sizeof(*list));
}

bool bg_list_equals(const struct bg_list *a, const struct bg_list *b)
{
	if (!a || !b)
		return a == b;
	return !strcmp(a->digest.hex, b->digest.hex) && a->action == b->action &&
	       a->direction == b->direction && a->silent == b->silent && a->as_is == b->as_is &&
	       a->origin == b->origin;
}

json_t *bg_list_json(const struct bg_list *list)
{
	return json_pack("{sssssssbsbsssIsssI}", "name", list->name, "action",
			 bg_action_names[list->action], "direction",
			 bg_direction_names[list->direction], "silent", list->silent, "as_is",
			 list->as_is, "origin", bg_origin_names[list->origin], "rules",
			 (json_int_t)list->rules, "digest", list->digest.hex, "changed_at",
			 (json_int_t)list->changed_at);
}
