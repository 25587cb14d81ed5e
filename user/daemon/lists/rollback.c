/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/lists/rollback.h"

static bool may_edit(const struct bg_change *change, const struct bg_list *list)
{
	return (list->origin == BG_ORIGIN_FLEET) == change->for_fleet;
}

/* A declared list keeps its options, and what it once dropped must not come back as allows. */
static bool declaration_forbids(const struct bg_list *now, const struct bg_list *then)
{
	return !now || !then || (now->action == BG_ALLOW) != (then->action == BG_ALLOW);
}

static int restore(struct bg_change *change, const struct bg_list *now, const struct bg_list *then,
		   uint64_t number, struct bg_error *err)
{
	const struct bg_list *either = now ?: then;
	struct bg_update *update;

	if (!either || bg_list_equals(now, then) || !may_edit(change, either) ||
	    (either->origin == BG_ORIGIN_CONFIG && declaration_forbids(now, then)))
		return 0;
	update = bg_change_add(change, either->name);
	if (!update)
		return bg_fail_memory(err);
	update->restores = true;
	update->restored_version = number;
	update->remove = !then;
	if (then)
		update->digest = then->digest;
	if (then && either->origin != BG_ORIGIN_CONFIG)
		update->options = (struct bg_list_options){then->action, then->direction,
							   then->silent, then->as_is};
	return 0;
}

int bg_rollback_all(struct bg_change *change, uint64_t number, struct bg_error *err)
{
	const struct bg_version *now = &change->daemon->live.version;
	bg_scoped(bg_version_free) struct bg_version then = {0};
	int rc = bg_catalog_load_version(change->daemon->catalog, number, &then, err);

	bg_array_each(list, &now->lists)
		rc = rc ?: restore(change, list, bg_version_find(&then, list->name), number, err);
	bg_array_each(list, &then.lists)
		if (!rc && !bg_version_find(now, list->name))
			rc = restore(change, NULL, list, number, err);
	return rc;
}

int bg_rollback_list(struct bg_change *change, const char *name, uint64_t number,
		     struct bg_error *err)
{
	bg_scoped(bg_version_free) struct bg_version then = {0};

	return bg_catalog_load_version(change->daemon->catalog, number, &then, err)
		       ?: restore(change, bg_version_find(&change->daemon->live.version, name),
				  bg_version_find(&then, name), number, err);
}

static bool has_list_unlike(const struct bg_change *change, const char *name,
			    const struct bg_version *version, const struct bg_version *other)
{
	bg_array_each(list, &version->lists)
		if ((name ? !strcmp(list->name, name) : may_edit(change, list)) &&
		    !bg_list_equals(list, bg_version_find(other, list->name)))
			return true;
	return false;
}

int bg_rollback_find_previous(const struct bg_change *change, const char *name, uint64_t *number,
			      struct bg_error *err)
{
	struct bg_daemon *daemon = change->daemon;
	const struct bg_version *now = &daemon->live.version;
	bg_autoarray bg_version_numbers numbers = {0};
	int rc = bg_catalog_version_numbers(daemon->catalog, &numbers, err);

	/* The empty version is in reach as long as the first one is. */
	if (!rc && numbers.count && numbers.items[numbers.count - 1] == 1 &&
	    !bg_array_push(&numbers, 0))
		rc = bg_fail_memory(err);
	for (size_t i = 0; !rc && i < numbers.count; i++) {
		bg_scoped(bg_version_free) struct bg_version then = {0};

		*number = numbers.items[i];
		rc = bg_catalog_load_version(daemon->catalog, *number, &then, err);
		if (!rc && (has_list_unlike(change, name, now, &then) ||
			    has_list_unlike(change, name, &then, now)))
			return 0;
	}
	if (!rc && !name)
		return bg_fail(err, -ENOENT, "there is no earlier version");
	return rc
		       ?: bg_fail(err, -ENOENT, "the history holds no earlier state of list '%s'",
				  bg_quote_string(name).text);
}
