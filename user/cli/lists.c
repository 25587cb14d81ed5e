/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `lists`, `show` and `remove`. */

#include "cli/api.h"
#include "cli/render.h"

static struct bg_quoted describe_freshness(const json_t *list)
{
	struct bg_quoted text = {"-"};

	if (json_object_get(list, "source") && json_object_get(list, "fresh_at"))
		snprintf(text.text, sizeof(text.text), "%.40s%s",
			 bg_format_age(bg_json_integer(list, "fresh_at")).text,
			 json_object_get(list, "last_error") ? " (failing)"
			 : bg_json_bool(list, "held")        ? " (held)"
							     : "");
	return text;
}

void bg_print_lists(const json_t *lists, size_t most)
{
	size_t count = json_array_size(lists);
	struct bg_text_table table = {0};

	bg_text_table_row(&table,
			  "LIST\tACTION\tRULES\tPACKETS\tCHANGED\tCHECKED\tDIGEST\tOPTIONS");
	for (size_t i = 0; i < count && i < most; i++) {
		const json_t *list = json_array_get(lists, i);
		const char *direction = bg_json_string(list, "direction"),
			   *origin = bg_json_string(list, "origin");
		bg_autobuffer struct bg_buffer options = {0};

		if (strcmp(direction, "both") != 0)
			bg_buffer_printf(&options, " %s", direction);
		bg_buffer_puts(&options, bg_json_bool(list, "silent") ? " silent" : "");
		bg_buffer_puts(&options, bg_json_bool(list, "as_is") ? " as-is" : "");
		if (bg_json_number(list, "every_seconds"))
			bg_buffer_printf(
				&options, " every %s",
				bg_format_duration(1000 * bg_json_number(list, "every_seconds"))
					.text);
		if (strcmp(origin, "local") != 0)
			bg_buffer_printf(&options, " %s", origin);
		bg_text_table_row(
			&table, "%s\t%s\t%s\t%s\t%s\t%s\t%.8s\t%s", bg_json_string(list, "name"),
			bg_json_string(list, "action"),
			bg_format_count(bg_json_integer(list, "rules")).text,
			bg_format_count(bg_json_integer(json_object_get(list, "drop"), "packets") +
					bg_json_integer(json_object_get(list, "flag"), "packets"))
				.text,
			bg_format_age(bg_json_integer(list, "changed_at")).text,
			describe_freshness(list).text, bg_json_string(list, "digest"),
			options.length ? bg_buffer_string(&options) + 1 : "-");
	}
	bg_text_table_print(&table);
	if (count > most)
		printf("and %zu more: see 'bloomgate lists'\n", count - most);
}

static void print_all(const json_t *result)
{
	bg_print_lists(json_object_get(result, "lists"), SIZE_MAX);
}

static int lists(struct bg_call *call, struct bg_error *err)
{
	return bg_api_print(call, "GET", "/v1/lists", NULL, print_all, err);
}

static int show(struct bg_call *call, struct bg_error *err)
{
	return bg_api_stream(call, "/v1/lists/*", call->operands[0], err);
}

static int remove_list(struct bg_call *call, struct bg_error *err)
{
	bg_call_note_ssh(call);
	return bg_api_print(call, "DELETE", "/v1/lists/*", call->operands[0], bg_print_change, err);
}

const struct bg_command bg_list_commands[] = {
	{"lists", "", "show the lists", 0, 0, NULL, lists},
	{"show", "NAME", "print a list's rules", 1, 1, NULL, show},
	{"remove", "NAME", "remove a list", 1, 1, "force fleet", remove_list},
	{0},
};
