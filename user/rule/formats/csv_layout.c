/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds a table's delimiter, its header and the column that holds its rules. */

#include "rule/formats/csv.h"

enum { PROFILE_ROWS = 60, TITLE_ROWS_MAX = 30 };

struct column {
	size_t entries, addresses, urls;
	/* The host of its first entry, and how many entries are elsewhere. */
	char host[64];
	size_t other_hosts;
};

/* The first rows, as one delimiter splits them. */
struct profile {
	char delimiter;
	struct bg_csv_row header;
	bool header_names_rules;
	size_t rows_before_data;
	/* Rows with an entry, and those of them that have as many cells as the first. */
	size_t rows, regular_rows, width;
	bool has_remarks;
	struct column columns[BG_CSV_COLUMNS_MAX];
};

static enum bg_field field_at(const struct profile *profile, size_t column)
{
	return column < profile->header.count ? bg_field_of(profile->header.cells[column])
					      : BG_FIELD_UNKNOWN;
}

static bool names_rules(enum bg_field field)
{
	return field != BG_FIELD_UNKNOWN && field != BG_FIELD_REMARK;
}

static bool has_known_title(const struct bg_csv_row *row)
{
	for (size_t i = 0; i < row->count; i++)
		if (names_rules(bg_field_of(row->cells[i])))
			return true;
	return false;
}

static bool count_entry(struct column *column, struct bg_span cell)
{
	struct bg_rule rule;

	if (bg_parse_entry(&rule, bg_line_trim(cell), BG_PARSE_RULE) ||
	    (!bg_rule_is_address(&rule) && !memchr(rule.text, '.', rule.host_length) &&
	     *rule.text != '['))
		return false;
	column->addresses += bg_rule_is_address(&rule);
	column->urls += rule.kind == BG_RULE_URL;
	*(bg_rule_is_address(&rule) ? bg_format_addresses(rule.text, &rule)
				    : rule.text + rule.host_length) = '\0';
	if (!column->entries++)
		bg_copy_string(column->host, rule.text);
	column->other_hosts += !!strncmp(column->host, rule.text, sizeof(column->host) - 1);
	return true;
}

static bool count_row(struct profile *profile, const struct bg_csv_row *row)
{
	bool has_entry = false;

	for (size_t i = 0; i < row->count; i++)
		has_entry |= count_entry(&profile->columns[i], row->cells[i]);
	if (!has_entry)
		return false;
	if (!profile->rows++)
		profile->width = row->count;
	profile->regular_rows += row->count == profile->width;
	profile->has_remarks |= bg_span_search(row->text, " #") || bg_span_search(row->text, " ; ");
	return true;
}

/* URLhaus and others put a # in front of the header. */
static void read_commented_header(struct profile *profile, struct bg_span comment)
{
	struct bg_csv_row row;

	comment = bg_span_trim(comment);
	while (bg_span_take(&comment, "#"))
		;
	if (bg_csv_take_row(&comment, profile->delimiter, true, &row) &&
	    row.count == profile->width && row.count > (profile->delimiter == '\t' ? 2 : 1) &&
	    has_known_title(&row)) {
		profile->header = row;
		profile->header_names_rules = true;
	}
}

static void restart(struct profile *profile, char delimiter)
{
	memset(profile, 0, sizeof(*profile));
	profile->delimiter = delimiter;
}

static void take_profile(struct profile *profile, struct bg_span sample, char delimiter)
{
	struct bg_span comment = {0};
	struct bg_csv_row row;
	size_t seen = 0;

	restart(profile, delimiter);
	for (size_t index = 1; seen < PROFILE_ROWS && !bg_span_is_empty(sample) &&
			       bg_csv_take_row(&sample, delimiter, true, &row);
	     index++) {
		bool known;

		if (!row.count && !profile->rows && bg_span_find(row.text, delimiter))
			comment = row.text;
		if (bg_csv_row_is_blank(&row))
			continue;
		known = seen++ < TITLE_ROWS_MAX && !profile->header_names_rules &&
			has_known_title(&row);
		/* A title above the header may name a site, and so look like a row of data. */
		if (known && profile->rows && profile->rows <= 3 && row.count > profile->width)
			restart(profile, delimiter);
		if (count_row(profile, &row) || profile->rows || profile->header_names_rules)
			continue;
		profile->header = row;
		profile->header_names_rules = known;
		profile->rows_before_data = index;
	}
	if (!profile->header_names_rules && comment.at)
		read_commented_header(profile, comment);
}

static size_t score(const struct profile *profile)
{
	if (profile->header_names_rules)
		return 1000 + profile->header.count;
	return profile->width > 1 ? profile->regular_rows + profile->rows : 0;
}

static struct profile *best_profile(struct bg_span sample)
{
	struct profile *profile = malloc(sizeof(*profile));
	size_t best_score = 0;
	char best = ',';

	for (const char *delimiter = ",;\t|"; profile && *delimiter; delimiter++) {
		if (*delimiter != ',' && !bg_span_find(sample, *delimiter))
			continue;
		take_profile(profile, sample, *delimiter);
		if (score(profile) > best_score) {
			best_score = score(profile);
			best = *delimiter;
		}
	}
	if (profile && profile->delimiter != best)
		take_profile(profile, sample, best);
	return profile;
}

/* Without a header that says so, a table has to be told from a list with remarks or commas. */
bool bg_csv_is_table(struct bg_span sample)
{
	bg_autofree struct profile *profile = best_profile(sample);
	size_t full_columns = 0;

	if (!profile || !profile->rows)
		return false;
	if (profile->header_names_rules)
		return profile->header.count > 1 || profile->rows_before_data;
	for (size_t i = 0; i < profile->width; i++)
		full_columns += profile->columns[i].entries == profile->rows;
	if (profile->width < 2 || profile->has_remarks ||
	    profile->regular_rows * 10 < profile->rows * 9)
		return false;
	if (profile->header.count == profile->width)
		return true;
	if (full_columns == profile->width)
		return profile->width == 2 && profile->rows > 1;
	if (profile->delimiter == '\t' && profile->width == 2 && profile->columns[0].entries)
		return false;
	return profile->rows > 1 || !profile->columns[0].urls;
}

static size_t find_field(const struct profile *profile, enum bg_field field)
{
	size_t column = 0;

	while (column < profile->header.count &&
	       (field_at(profile, column) != field || !profile->columns[column].addresses))
		column++;
	return column;
}

enum rank { RANK_NONE, RANK_LINKS, RANK_UNTITLED, RANK_TITLED, RANK_URLS };

/*
 * A URL is narrower than its host, so it is the safe choice. But URLs that are all on one site may
 * be links to the publisher, and the names or addresses beside them have to tell.
 */
static enum rank rank_titled_urls(const struct profile *profile, const struct column *urls)
{
	enum rank rank = RANK_URLS;

	for (size_t i = 0; i < profile->width && !urls->other_hosts; i++) {
		const struct column *other = &profile->columns[i];

		if (!other->entries || other->urls ||
		    (!names_rules(field_at(profile, i)) && !other->addresses))
			continue;
		if (!other->other_hosts && (other->entries > 1 || !strcmp(other->host, urls->host)))
			return RANK_URLS;
		rank = other->entries > 1 && other->other_hosts * 10 >= (other->entries - 1) * 9
			       ? RANK_UNTITLED
			       : RANK_TITLED;
	}
	return rank;
}

static enum rank rank_column(const struct profile *profile, size_t index)
{
	const struct column *column = &profile->columns[index];
	enum bg_field field = field_at(profile, index);

	if (field == BG_FIELD_REMARK || !column->entries)
		return RANK_NONE;
	if (names_rules(field))
		return field == BG_FIELD_URL ? rank_titled_urls(profile, column) : RANK_TITLED;
	if (column->entries * 2 <= profile->rows)
		return RANK_NONE;
	return column->urls > 1 && !column->other_hosts ? RANK_LINKS : RANK_UNTITLED;
}

static struct bg_quoted describe(const struct bg_scan *scan, const struct profile *profile,
				 size_t column)
{
	struct bg_quoted number;

	if (column < profile->header.count && profile->header.count >= profile->width)
		return bg_scan_quote(scan, profile->header.cells[column]);
	snprintf(number.text, sizeof(number.text), "%zu", column + 1);
	return number;
}

static void choose_column(struct bg_scan *scan, const struct profile *profile,
			  struct bg_csv_layout *layout)
{
	size_t rival = 0;
	enum rank best = RANK_NONE;

	layout->first = find_field(profile, BG_FIELD_FIRST);
	layout->last = find_field(profile, BG_FIELD_LAST);
	if (layout->first < profile->header.count && layout->last < profile->header.count)
		return;
	for (size_t i = 0; i < BG_CSV_COLUMNS_MAX; i++) {
		enum rank value = rank_column(profile, i);

		if (value > best) {
			best = value;
			rival = layout->first = layout->last = i;
		} else if (value == best && best) {
			rival = i;
		}
	}
	if (best <= RANK_LINKS && profile->header_names_rules)
		best = RANK_NONE;
	if (!best)
		bg_scan_fail(scan, -EINVAL,
			     "no column seems to hold the rules; choose one with --column");
	else if (rival != layout->first)
		bg_scan_fail(
			scan, -EINVAL,
			"columns '%s' and '%s' could both hold the rules; choose one with --column, or give both for the ends of a range",
			describe(scan, profile, layout->first).text,
			describe(scan, profile, rival).text);
}

static size_t named_column(struct bg_scan *scan, const struct profile *profile, struct bg_span name)
{
	bg_autobuffer struct bg_buffer titles = {0};
	size_t number = bg_span_is_number(name) ? strtoul(name.at, NULL, 10) : 0;

	for (size_t i = 0; i < profile->header.count; i++) {
		if (bg_field_is(profile->header.cells[i], name))
			return i;
		bg_buffer_printf(&titles, "%s%s", i ? ", " : "; the header has ",
				 bg_scan_quote(scan, profile->header.cells[i]).text);
	}
	if (number && number <= BG_CSV_COLUMNS_MAX)
		return number - 1;
	bg_scan_fail(scan, -EINVAL, "there is no column '%s'%s", bg_scan_quote(scan, name).text,
		     titles.length ? bg_buffer_string(&titles)
				   : "; there is no header, so give its number, from 1");
	return 0;
}

void bg_csv_find_layout(struct bg_scan *scan, struct bg_span sample, struct bg_csv_layout *layout)
{
	bg_autofree struct profile *profile = best_profile(sample);
	struct bg_span names = bg_span_of(scan->options.column ?: "");

	if (!profile) {
		bg_scan_fail(scan, -ENOMEM, "out of memory");
		return;
	}
	layout->delimiter = profile->delimiter;
	layout->rows_before_data = profile->rows_before_data;
	if (bg_span_is_empty(names)) {
		choose_column(scan, profile, layout);
		return;
	}
	layout->first = layout->last = named_column(scan, profile, bg_span_cut(&names, ','));
	if (!bg_span_is_empty(names))
		layout->last = named_column(scan, profile, names);
}
