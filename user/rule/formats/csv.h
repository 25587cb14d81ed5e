/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "rule/scan.h"

enum { BG_CSV_COLUMNS_MAX = 256 };

/* Cells are trimmed and without their outer quotes. Doubled quotes stay doubled. */
struct bg_csv_row {
	struct bg_span text, cells[BG_CSV_COLUMNS_MAX];
	size_t count, newlines;
};

/* False, with nothing taken, if the row does not end in the text. A comment has no cells. */
bool bg_csv_take_row(struct bg_span *text, char delimiter, bool at_end, struct bg_csv_row *row);
/* Whether all its cells are empty. */
bool bg_csv_row_is_blank(const struct bg_csv_row *row);

struct bg_csv_layout {
	char delimiter;
	/* They differ when two columns are the ends of a range. */
	size_t first, last;
	/* Titles and the header, which are not reported as skipped. */
	size_t rows_before_data;
};

bool bg_csv_is_table(struct bg_span sample);
/* Refuses the feed unless one column stands out or was asked for. */
void bg_csv_find_layout(struct bg_scan *scan, struct bg_span sample, struct bg_csv_layout *layout);
