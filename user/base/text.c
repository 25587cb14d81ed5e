/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/text.h"

#include <ctype.h>
#include <unictype.h>
#include <unistr.h>

#include "base/scope.h"
#include <strings.h>

static const struct {
	const char *name;
	int64_t milliseconds;
} units[] = {{"w", 604800000}, {"d", 86400000}, {"h", 3600000},
	     {"m", 60000},     {"s", 1000},     {"ms", 1}};

static const int64_t longest_duration = 100LL * 365 * 86400000;

static size_t escape_byte(char *out, unsigned char byte)
{
	if (byte < ' ' || byte > '~')
		return sprintf(out, "\\x%02x", byte);
	*out = byte;
	return 1;
}

void bg_text_escape(struct bg_buffer *out, const char *bytes, size_t length)
{
	char *end = bg_buffer_reserve(out, 4 * length);

	if (!end)
		return;
	for (size_t i = 0; i < length; i++)
		end += escape_byte(end, bytes[i]);
	out->length = end - out->data;
}

struct bg_quoted bg_quote(const char *bytes, size_t length)
{
	struct bg_quoted quoted;
	size_t used = 0, taken = 0;

	while (taken < length && used < sizeof(quoted.text) - 8)
		used += escape_byte(quoted.text + used, bytes[taken++]);
	snprintf(quoted.text + used, 4, "%s", taken < length ? "..." : "");
	return quoted;
}

static int64_t unit_named(const char *name, size_t length)
{
	for (size_t i = 0; i < bg_count_of(units); i++)
		if (strlen(units[i].name) == length && !strncasecmp(units[i].name, name, length))
			return units[i].milliseconds;
	return 0;
}

int bg_parse_duration(const char *text, int64_t *milliseconds, struct bg_error *err)
{
	const char *at = text;
	double total = 0;

	do {
		size_t digits = strspn(at, "0123456789.");
		size_t letters = strcspn(at + digits, "0123456789.");
		int64_t unit = letters ? unit_named(at + digits, letters) : at == text ? 1000 : 0;
		char *end;

		total += strtod(at, &end) * unit;
		if (!digits || !unit || end != at + digits)
			return bg_fail(err, -EINVAL,
				       "'%s' is not a duration such as 30s, 10m, 1h30m or 7d",
				       bg_quote_string(text).text);
		at += digits + letters;
	} while (*at);
	if (total < 1 || total > longest_duration)
		return bg_fail(err, -EINVAL, "'%s': a duration is 1 ms to 100 years",
			       bg_quote_string(text).text);
	*milliseconds = total;
	return 0;
}

struct bg_quoted bg_format_duration(int64_t milliseconds)
{
	struct bg_quoted out = {"0s"};
	size_t unit = 1, used = 0;

	while (unit + 1 < bg_count_of(units) && milliseconds < units[unit].milliseconds)
		unit++;
	for (size_t last = unit + (units[unit].milliseconds > 1000); unit <= last; unit++) {
		long long count = milliseconds / units[unit].milliseconds;

		if (count > 0)
			used += sprintf(out.text + used, "%lld%s", count, units[unit].name);
		milliseconds %= units[unit].milliseconds;
	}
	return out;
}

void bg_format_hex(char *out, const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		sprintf(out + 2 * i, "%02x", bytes[i]);
}

int bg_check_label(const char *what, const char *label, struct bg_error *err)
{
	size_t length = 0;

	while (isalnum((unsigned char)label[length]) ||
	       (length && label[length] && strchr("_.-", label[length])))
		length++;
	if (length && length <= BG_LABEL_MAX && !label[length])
		return 0;
	return bg_fail(
		err, -EINVAL,
		"'%s': %s is 1 to %d letters, digits, '.', '_' or '-', starting with a letter or digit",
		bg_quote_string(label).text, what, BG_LABEL_MAX);
}

bool bg_words_include(const char *words, const char *word)
{
	for (size_t length; (length = strcspn(words, " ")); words += length + !!words[length])
		if (length == strlen(word) && !strncmp(words, word, length))
			return true;
	return false;
}

static bool is_plain(const char *bytes, size_t length)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t word, outside = 0;

	/* A byte below ' ' borrows, and one above '~' has its top bit set or carries into it. */
	for (size_t i = 0; length >= sizeof(word) && i < length; i += sizeof(word)) {
		memcpy(&word, bytes + (i + sizeof(word) > length ? length - sizeof(word) : i),
		       sizeof(word));
		outside |= ((word - ' ' * ones) | (word + ones) | word) & 0x80 * ones;
	}
	for (size_t i = 0; length < sizeof(word) && i < length; i++)
		outside |= (unsigned char)(bytes[i] - ' ') > '~' - ' ';
	return !outside;
}

void bg_text_show(struct bg_buffer *out, const char *bytes, size_t length)
{
	if (is_plain(bytes, length)) {
		bg_buffer_append(out, bytes, length);
		return;
	}
	for (size_t step; length; bytes += step, length -= step) {
		ucs4_t character;
		int size = u8_mbtoucr(&character, (const uint8_t *)bytes, length);

		step = size > 0 ? size : 1;
		if (size > 0 && uc_is_print(character) &&
		    !uc_is_general_category(character, UC_FORMAT))
			bg_buffer_append(out, bytes, step);
		else
			bg_text_escape(out, bytes, step);
	}
}

int bg_name_index(const char *const names[], const char *name)
{
	for (int i = 0; names[i]; i++)
		if (!strcasecmp(names[i], name))
			return i;
	return -1;
}

int bg_parse_choice(const char *const names[], const char *text, int *index, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer all = {0};

	*index = bg_name_index(names, text);
	if (*index >= 0)
		return 0;
	for (size_t i = 0; names[i]; i++)
		bg_buffer_printf(&all, "%s%s", !i ? "" : names[i + 1] ? ", " : " or ", names[i]);
	return bg_fail(err, -EINVAL, "'%s' is not %s", bg_quote_string(text).text,
		       bg_buffer_string(&all));
}

int bg_parse_switch(const char *text, bool *on, struct bg_error *err)
{
	static const char *const names[] = {"no", "yes", "false", "true", "off",
					    "on", "0",   "1",     NULL};
	int index = bg_name_index(names, text);

	*on = index % 2;
	return index < 0
		       ? bg_fail(err, -EINVAL, "'%s' is not yes or no", bg_quote_string(text).text)
		       : 0;
}
