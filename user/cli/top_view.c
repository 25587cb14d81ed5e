/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What `top` shows, laid out for 80 columns and the rows that there are. */

#include <math.h>
#include <sys/param.h>

#include "cli/top.h"
#include "cli/views.h"

enum { ATTENTION_SHOWN = 2, KEY_COLUMNS = 39 };

static double figure(const json_t *row, const char *verdict, const char *unit)
{
	return bg_json_number(json_object_get(row, verdict), unit);
}

static struct bg_quoted rate(const json_t *row, const char *verdict)
{
	return bg_format_count(llround(figure(row, verdict, "packets_per_second")));
}

static void add_interface(struct bg_text_table *table, const json_t *row)
{
	bg_text_table_row(table, "%s\t%s\t%s\t%s\t%s/s\t%s/s", bg_json_string(row, "name"),
			  rate(row, "pass").text, rate(row, "drop").text, rate(row, "flag").text,
			  bg_format_bytes(figure(row, "pass", "bytes_per_second")).text,
			  bg_format_bytes(figure(row, "drop", "bytes_per_second")).text);
}

static void add_offender(struct bg_text_table *table, const json_t *row)
{
	const json_t *latest = json_object_get(row, "latest");
	const char *key = bg_json_string(row, "key");
	bool cut = strlen(key) > KEY_COLUMNS;

	bg_text_table_row(table, "%.*s%s\t%.0f%%\t%s\t%s %s\t%s", KEY_COLUMNS - 3 * cut, key,
			  cut ? "..." : "", 100 * bg_json_number(row, "share"),
			  bg_format_count(bg_json_integer(row, "events")).text,
			  bg_json_string(latest, "verdict"), bg_json_string(latest, "protocol"),
			  bg_json_string(latest, "list"));
}

static void add_list(struct bg_text_table *table, const json_t *row)
{
	bg_text_table_row(table, "%s\t%s\t%s\t%s\t%s", bg_json_string(row, "name"),
			  rate(row, "drop").text, rate(row, "flag").text,
			  bg_format_count(llround(figure(row, "drop", "packets"))).text,
			  bg_format_count(llround(figure(row, "flag", "packets"))).text);
}

static const struct section {
	const char *member, *heading;
	void (*add)(struct bg_text_table *table, const json_t *row);
} sections[] = {
	{"interfaces", "INTERFACE\tPASS/s\tDROP/s\tFLAG/s\tPASSING\tDROPPING", add_interface},
	{"offenders", "OFFENDER\tSHARE\tEVENTS\tLATEST\tLIST", add_offender},
	{"lists", "LIST\tDROP/s\tFLAG/s\tDROPPED\tFLAGGED", add_list},
	{"filters", bg_filter_heading, bg_add_filter_row},
};

/* Deals rows to the sections in turn, so that what one cannot use goes to the others. */
static void deal_rows(const json_t *view, int rows, size_t dealt[bg_count_of(sections)])
{
	for (int before = 0; before != rows;) {
		before = rows;
		for (size_t i = 0; i < bg_count_of(sections); i++) {
			/* A section's first row brings a blank line and a heading. */
			int cost = dealt[i] ? 1 : 3;

			if (cost <= rows &&
			    dealt[i] < json_array_size(json_object_get(view, sections[i].member))) {
				dealt[i]++;
				rows -= cost;
			}
		}
	}
}

void bg_top_print(FILE *out, const json_t *view, int rows)
{
	const json_t *attention = json_object_get(view, "attention");
	size_t warnings = MIN(json_array_size(attention), ATTENTION_SHOWN);
	size_t dealt[bg_count_of(sections)] = {0};

	fprintf(out, "bloomgate version %lld, %s", bg_json_integer(view, "version"),
		bg_format_amount(bg_json_integer(view, "bans"), "ban").text);
	if (bg_json_integer(view, "left_out"))
		fprintf(out, "; offenders are a sample, %s left out",
			bg_format_amount(bg_json_integer(view, "left_out"), "event").text);
	fputs("\n", out);
	for (size_t i = 0; i < warnings; i++)
		fprintf(out, "attention: %s\n", json_string_value(json_array_get(attention, i)));
	deal_rows(view, rows - 1 - (int)warnings, dealt);
	for (size_t i = 0; i < bg_count_of(sections); i++) {
		const json_t *all = json_object_get(view, sections[i].member);
		struct bg_text_table table = {0};

		if (!dealt[i])
			continue;
		fputs("\n", out);
		bg_text_table_row(&table, "%s", sections[i].heading);
		for (size_t row = 0; row < dealt[i]; row++)
			sections[i].add(&table, json_array_get(all, row));
		bg_text_table_write(&table, out);
	}
}
