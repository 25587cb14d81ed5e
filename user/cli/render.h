/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Results for people. Strings from the daemon are already escaped. */

#include "base/json.h"
#include "base/text.h"

/* Whether any JSON or streamed result has gone to standard output. */
extern bool bg_result_is_printed;

void bg_print_json(const json_t *value);

/* Rows of tab-separated cells, printed in aligned columns. Zero is empty. */
struct bg_text_table {
	struct bg_buffer cells;
};

void bg_text_table_row(struct bg_text_table *table, const char *format, ...) bg_printf(2, 3);
/* Prints it and empties it. */
void bg_text_table_write(struct bg_text_table *table, FILE *out);

static inline void bg_text_table_print(struct bg_text_table *table)
{
	bg_text_table_write(table, stdout);
}

/* "1,234,567" */
struct bg_quoted bg_format_count(long long count);
/* "1 rule", "2 rules". The plural is given after a slash where it is not regular. */
struct bg_quoted bg_format_amount(long long count, const char *noun);
/* "1.5 MiB" */
struct bg_quoted bg_format_bytes(double bytes);
/* "5m3s ago", from seconds since 1970. */
struct bg_quoted bg_format_age(long long time);

/* Prints at most `most` of the lists that the daemon describes. */
void bg_print_lists(const json_t *lists, size_t most);
void bg_print_interfaces(const json_t *interfaces, size_t most);
extern const char bg_filter_heading[];
void bg_add_filter_row(struct bg_text_table *table, const json_t *filter);
void bg_print_membership(const json_t *fleet);
/* What the result says of the fleet, if anything. */
void bg_print_publishing(const json_t *result);
/* The last line of a change: its version, or that nothing changed. */
void bg_print_change(const json_t *result);
