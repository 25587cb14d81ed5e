/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/lists/rollback.h"

#include <inttypes.h>
#include <sys/param.h>

static bool may_edit(const struct bg_change *change, const char *name)
{
	return bg_list_name_is_fleet(name) == (change->origin == BG_ORIGIN_FLEET);
}

/* A declared list keeps its options, and what it once dropped must not come back as allows. */
static bool declaration_forbids(const struct bg_list *now, const struct bg_list *then)
{
	return !now || !then ||
	       (now->options.action == BG_ALLOW) != (then->options.action == BG_ALLOW);
}

/* `then` is NULL if the list did not exist. */
static int restore(struct bg_change *change, const char *name, const struct bg_list *then,
		   uint64_t number, struct bg_error *err)
{
	const struct bg_list *now = bg_version_find(change->base, name), *either = now ?: then;
	struct bg_update *update;

	if (!either || bg_list_equals(now, then) || !may_edit(change, name) ||
	    (either->origin == BG_ORIGIN_CONFIG && declaration_forbids(now, then)))
		return 0;
	update = bg_change_add(change, name);
	if (!update)
		return bg_fail_memory(err);
	update->restores = true;
	update->restored_version = number;
	update->remove = !then;
	if (then) {
		update->digest = then->digest;
		update->restored_rules = then->rules;
		update->options = then->options;
		update->given = either->origin == BG_ORIGIN_CONFIG ? 0 : BG_ALL_OPTIONS;
	}
	return 0;
}

static int restore_list(struct bg_change *change, const struct bg_records *records,
			const char *name, uint64_t number, struct bg_error *err)
{
	struct bg_list_state then;
	int rc = bg_history_state(records, name, number, &then, err);

	return rc ?: restore(change, name, then.exists ? &then.list : NULL, number, err);
}

static int restore_version(struct bg_change *change, const struct bg_records *records,
			   uint64_t number, struct bg_error *err)
{
	bg_scoped(bg_version_free) struct bg_version then = {0};
	int rc = bg_history_load(records, number, &then, err);

	bg_array_each(list, &then.lists)
		rc = rc ?: restore(change, list->name, list, number, err);
	bg_array_each(list, &change->base->lists)
		if (!rc && !bg_version_find(&then, list->name))
			rc = restore(change, list->name, NULL, number, err);
	return rc;
}

/* The last version before the list's present state. */
static int find_previous(const struct bg_change *change, const struct bg_records *records,
			 const char *name, uint64_t *number, struct bg_error *err)
{
	struct bg_list_state now;
	int rc = bg_history_state(records, name, change->base->number, &now, err);

	if (rc)
		return rc;
	*number = now.since - 1;
	if (now.since <= bg_history_start(records, name))
		return bg_fail(err, -ENOENT, "the history holds no earlier state of list '%s'",
			       bg_quote_string(name).text);
	return 0;
}

/* The version in which the list's present state began, or 0. */
static uint64_t changed_in(const struct bg_change *change, const struct bg_records *records,
			   const char *name)
{
	struct bg_list_state now;
	struct bg_error ignored;

	return bg_history_state(records, name, change->base->number, &now, &ignored) ? 0
										     : now.since;
}

static uint64_t last_operator_change(const struct bg_change *change,
				     const struct bg_records *records)
{
	uint64_t last = 0;
	const char *name;
	json_t *history;

	json_object_foreach(bg_history_lists(records), name, history)
		if (may_edit(change, name))
			last = MAX(last, bg_history_operator_version(records, name));
	return last;
}

/* With `last` 0, no operator has changed any list, and each one counts. */
static bool is_part_of(const struct bg_change *change, const struct bg_records *records,
		       const char *name, uint64_t last)
{
	return may_edit(change, name) && bg_history_operator_version(records, name) == last;
}

static bool existed_before(const struct bg_records *records, const char *name, uint64_t number)
{
	struct bg_list_state state;
	struct bg_error ignored;

	return number > bg_history_start(records, name) &&
	       !bg_history_state(records, name, number - 1, &state, &ignored) && state.exists;
}

/*
 * Lists that the operator made, or changed too long ago, may have been refreshed since. Then the
 * newest of those refreshes is undone: a bad one is far likelier than a wish to remove the lists.
 */
static uint64_t refresh_to_undo(const struct bg_change *change, const struct bg_records *records,
				uint64_t last)
{
	uint64_t newest = 0;

	bg_array_each(list, &change->base->lists)
		if (is_part_of(change, records, list->name, last) &&
		    !existed_before(records, list->name, last))
			newest = MAX(newest, changed_in(change, records, list->name));
	return newest > last ? newest : 0;
}

static int undo_last_change(struct bg_change *change, const struct bg_records *records,
			    uint64_t *number, struct bg_error *err)
{
	uint64_t last = last_operator_change(change, records),
		 refresh = refresh_to_undo(change, records, last);
	const char *name;
	json_t *history;
	int rc = 0;

	if (!last && !refresh)
		return bg_fail(err, -ENOENT, "there is no earlier version");
	*number = (refresh ?: last) - 1;
	json_object_foreach(bg_history_lists(records), name, history)
		if (!rc && is_part_of(change, records, name, last) &&
		    (!refresh || changed_in(change, records, name) == refresh))
			rc = restore_list(change, records, name, *number, err);
	return rc;
}

static int roll_back_list(struct bg_change *change, const struct bg_records *records,
			  const char *name, uint64_t *number, struct bg_error *err)
{
	int rc = 0;

	if (!may_edit(change, name))
		return bg_fail(err, -EPERM, "list '%s' belongs to the fleet: use --fleet",
			       bg_quote_string(name).text);
	if (*number == BG_NO_VERSION || bg_history_start(records, name) == BG_NO_VERSION)
		rc = find_previous(change, records, name, number, err);
	return rc ?: restore_list(change, records, name, *number, err);
}

int bg_rollback(struct bg_change *change, const struct bg_records *records, const char *name,
		uint64_t number, struct bg_error *err)
{
	bool is_whole = !name && number != BG_NO_VERSION;
	int rc;

	if (name)
		rc = roll_back_list(change, records, name, &number, err);
	else if (is_whole)
		rc = restore_version(change, records, number, err);
	else
		rc = undo_last_change(change, records, &number, err);
	if (!is_whole && change->updates.count == 1)
		name = change->updates.items[0].name;
	if (!is_whole && change->updates.count > 1)
		snprintf(change->summary, sizeof(change->summary),
			 "roll back %zu lists to version %" PRIu64, change->updates.count, number);
	else
		snprintf(change->summary, sizeof(change->summary),
			 "roll back %.80s%sto version %" PRIu64, name ?: "", name ? " " : "",
			 number);
	return rc;
}
