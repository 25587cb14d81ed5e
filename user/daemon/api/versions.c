/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `versions`, `diff` and `rollback`. */

#include <inttypes.h>

#include "daemon/fleet/fleet.h"
#include "daemon/lists/rollback.h"

#define NO_VERSION UINT64_MAX

static int list_versions(struct bg_request *request, struct bg_error *err)
{
	struct bg_daemon *daemon = request->daemon;
	bg_autoarray bg_version_numbers numbers = {0};
	bg_autojson json_t *all = json_array();
	int rc = bg_catalog_version_numbers(daemon->catalog, &numbers, err);

	for (size_t i = numbers.count; !rc && i--;) {
		bg_scoped(bg_version_free) struct bg_version version = {0};
		json_int_t rules = 0;

		rc = bg_catalog_load_version(daemon->catalog, numbers.items[i], &version, err);
		bg_array_each(list, &version.lists)
			rules += list->rules;
		json_array_append_new(all, json_pack("{sIsIsosIsIsb}", "version",
						     (json_int_t)version.number, "created_at",
						     (json_int_t)version.created_at, "summary",
						     bg_json_text(version.summary), "lists",
						     (json_int_t)version.lists.count, "rules",
						     rules, "current", !i));
	}
	return rc
		       ?: bg_reply_json(request, json_pack("{sIsO}", "version",
							   (json_int_t)daemon->live.version.number,
							   "versions", all));
}

struct difference {
	struct bg_reply_stream stream;
	bool as_text, started;
	struct bg_version sides[2];
	size_t positions[2];
	/* The list being compared, on each side. */
	const struct bg_list *lists[2];
	struct bg_segment_diff rules;
	size_t lists_written, rules_written;
};

static void free_difference(struct bg_reply_stream *stream)
{
	struct difference *difference = (struct difference *)stream;

	bg_version_free(&difference->sides[0]);
	bg_version_free(&difference->sides[1]);
	free(difference);
}

static bool next_changed_list(struct difference *difference)
{
	const struct bg_list **lists = difference->lists;

	do {
		int order;

		for (int side = 0; side < 2; side++)
			lists[side] =
				difference->positions[side] < difference->sides[side].lists.count
					? &difference->sides[side]
						   .lists.items[difference->positions[side]]
					: NULL;
		if (!lists[0] && !lists[1])
			return false;
		order = lists[0] && lists[1] ? strcmp(lists[0]->name, lists[1]->name) : 0;
		if (order)
			lists[order < 0] = NULL;
		for (int side = 0; side < 2; side++)
			difference->positions[side] += lists[side] != NULL;
	} while (bg_list_equals(lists[0], lists[1]));
	difference->rules = (struct bg_segment_diff){lists[0] ? lists[0]->segment : NULL,
						     lists[1] ? lists[1]->segment : NULL};
	difference->rules_written = 0;
	return true;
}

static void write_options(struct bg_buffer *out, const char *mark, const struct bg_list *list)
{
	if (list)
		bg_buffer_printf(out, "%s %s: %s, %s%s%s, %" PRIu64 " rules\n", mark, list->name,
				 bg_action_names[list->action], bg_direction_names[list->direction],
				 list->silent ? ", silent" : "", list->as_is ? ", as is" : "",
				 list->rules);
}

static void write_list_header(struct difference *difference, struct bg_buffer *out)
{
	const struct bg_list *before = difference->lists[0], *after = difference->lists[1],
			     *either = before ?: after;
	bg_autojson json_t *header = NULL;

	if (difference->as_text) {
		write_options(out, "# was", before);
		write_options(out, "# now", after);
		return;
	}
	header = json_pack("{ss?so?so?}", "name", either ? either->name : NULL, "before",
			   before ? bg_list_json(before) : NULL, "after",
			   after ? bg_list_json(after) : NULL);
	bg_buffer_puts(out, difference->lists_written++ ? "," : "");
	bg_json_append(out, header);
	/* The object stays open for its changes. */
	out->length -= !out->failed;
	bg_buffer_puts(out, ",\"changes\":[");
}

static void write_change(struct difference *difference, int sign, const struct bg_rule *rule,
			 struct bg_buffer *out)
{
	char text[1 + BG_RULE_TEXT_MAX] = {sign > 0 ? '+' : '-'};
	size_t length = 1 + bg_rule_format(rule, text + 1);

	if (difference->as_text) {
		bg_buffer_append(out, text, length);
		bg_buffer_puts(out, "\n");
	} else {
		bg_buffer_puts(out, difference->rules_written++ ? "," : "");
		bg_json_append_text(out, text, length);
	}
}

static enum bg_reply_stream_step write_difference(struct bg_reply_stream *stream,
						  struct bg_buffer *out)
{
	struct difference *difference = (struct difference *)stream;
	struct bg_segment_diff *rules = &difference->rules;
	bool as_json = !difference->as_text;
	struct bg_rule rule;

	if (!difference->started && as_json)
		bg_buffer_printf(out, "{\"from\":%" PRIu64 ",\"to\":%" PRIu64 ",\"lists\":[",
				 difference->sides[0].number, difference->sides[1].number);
	difference->started = true;
	if (!difference->lists[0] && !difference->lists[1]) {
		if (!next_changed_list(difference)) {
			bg_buffer_puts(out, as_json ? "]}\n" : "");
			return BG_STREAM_END;
		}
		write_list_header(difference, out);
	}
	if ((rules->before && !bg_segment_is_intact(rules->before)) ||
	    (rules->after && !bg_segment_is_intact(rules->after)))
		return BG_STREAM_FAILED;
	for (int sign; (sign = bg_segment_diff_next(rules, &rule));) {
		write_change(difference, sign, &rule, out);
		if (out->length >= BG_STREAM_PIECE || out->failed)
			return BG_STREAM_MORE;
	}
	bg_buffer_puts(out, as_json ? "]}" : "");
	difference->lists[0] = difference->lists[1] = NULL;
	return BG_STREAM_MORE;
}

/* Opens the segments of the lists that differ. One that is in force is open already. */
static int open_changed(struct bg_daemon *daemon, struct bg_version *version,
			const struct bg_version *other, struct bg_error *err)
{
	bg_array_each(list, &version->lists) {
		const struct bg_list *live = bg_version_find(&daemon->live.version, list->name);

		if (bg_list_equals(list, bg_version_find(other, list->name)))
			continue;
		if (live && live->segment)
			list->segment = bg_segment_ref(live->segment);
		if (bg_list_open(list, err))
			return bg_fail_in(err, -EBADMSG, "version %" PRIu64, version->number);
	}
	return 0;
}

static int diff(struct bg_request *request, struct bg_error *err)
{
	struct bg_daemon *daemon = request->daemon;
	struct difference *difference = calloc(1, sizeof(*difference));
	uint64_t to = daemon->live.version.number, from = to ? to - 1 : 0;
	int rc;

	if (!difference)
		return bg_fail_memory(err);
	difference->stream = (struct bg_reply_stream){write_difference, free_difference};
	difference->as_text = bg_request_wants_text(request);
	rc = bg_option_number(request, "from", &from, err) ?: bg_option_number(request, "to", &to, err)
		     ?: bg_catalog_load_version(daemon->catalog, from, &difference->sides[0], err)
		     ?: bg_catalog_load_version(daemon->catalog, to, &difference->sides[1], err)
		     ?: open_changed(daemon, &difference->sides[0], &difference->sides[1], err)
		     ?: open_changed(daemon, &difference->sides[1], &difference->sides[0], err);
	if (!rc)
		return bg_reply_with_stream(request,
					    difference->as_text ? BG_TEXT_TYPE : BG_JSON_TYPE,
					    &difference->stream);
	free_difference(&difference->stream);
	return rc;
}

static int plan_rollback(struct bg_change *change, struct bg_error *err)
{
	struct bg_daemon *daemon = change->daemon;
	char fleet_name[sizeof(((struct bg_list *)0)->name)];
	const char *name = bg_option_string(change->context, "list");

	if (name && change->for_fleet) {
		bg_fleet_name_list(fleet_name, name);
		name = fleet_name;
	}
	const struct bg_list *list = name ? bg_version_find(&daemon->live.version, name) : NULL;
	uint64_t number = NO_VERSION, previous;
	int rc = bg_option_number(change->context, "version", &number, err);

	if (!rc && list && list->origin == BG_ORIGIN_FLEET && !change->for_fleet)
		rc = bg_fail(err, -EPERM, "list '%s' belongs to the fleet: use --fleet", name);
	if (!rc && name && (!list || number == NO_VERSION))
		rc = bg_rollback_find_previous(change, name,
					       number == NO_VERSION ? &number : &previous, err);
	if (!rc && number == NO_VERSION)
		rc = bg_rollback_find_previous(change, NULL, &number, err);
	if (rc)
		return rc;
	snprintf(change->summary, sizeof(change->summary), "roll back %.80s%sto version %" PRIu64,
		 name ?: "", name ? " " : "", number);
	return name ? bg_rollback_list(change, name, number, err)
		    : bg_rollback_all(change, number, err);
}

static int rollback(struct bg_request *request, struct bg_error *err)
{
	bg_scoped(bg_change_release) struct bg_change *change =
		bg_change_new(request->daemon, "roll back");
	int rc = change ? bg_lockout_from_request(&change->lockout, request, err)
				  ?: bg_fleet_claim(change, request, err)
			: bg_fail_memory(err);

	if (rc)
		return rc;
	change->plan = plan_rollback;
	change->done = bg_change_reply;
	change->context = request;
	bg_change_submit(bg_move(&change));
	return 0;
}

static const struct bg_route routes[] = {
	{EVHTTP_REQ_GET, "/v1/versions", BG_ACCESS_READ, list_versions},
	{EVHTTP_REQ_GET, "/v1/diff", BG_ACCESS_READ, diff, "from to"},
	{EVHTTP_REQ_POST, "/v1/rollback", BG_ACCESS_ROOT, rollback, "version list force ssh fleet"},
	{0},
};

const struct bg_module bg_versions_module = {routes};
