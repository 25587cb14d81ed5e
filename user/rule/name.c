/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <idn2.h>

#include "rule/parse.h"

enum { LABEL_MAX = 63, UNICODE_NAME_MAX = 4 * BG_NAME_MAX };

static const char too_long[] = "a name is at most 253 bytes long";
static const char bad_byte[] = "a name holds only letters, digits, '-', '_' and '.'";

#define NAME_BYTE(c)                                                                       \
	(((c) | 32) >= 'a' && ((c) | 32) <= 'z'                                 ? (c) | 32 \
	 : ((c) >= '0' && (c) <= '9') || (c) == '-' || (c) == '_' || (c) == '.' ? (c)      \
										: 0)
#define NAME_BYTES4(c) NAME_BYTE(c), NAME_BYTE((c) + 1), NAME_BYTE((c) + 2), NAME_BYTE((c) + 3)
#define NAME_BYTES16(c) \
	NAME_BYTES4(c), NAME_BYTES4((c) + 4), NAME_BYTES4((c) + 8), NAME_BYTES4((c) + 12)

/* Each byte's canonical form, or 0 if a name cannot hold it. */
static const char name_bytes[256] = {
	[32] = NAME_BYTES16(32), NAME_BYTES16(48), NAME_BYTES16(64),
	NAME_BYTES16(80),        NAME_BYTES16(96), NAME_BYTES16(112),
};

static bool is_ascii(struct bg_span text)
{
	for (; text.at < text.end; text.at++)
		if (*text.at & 0x80)
			return false;
	return true;
}

/* Labels one at a time: only long or odd names come here. */
static const char *check_labels(struct bg_rule *rule, struct bg_span text, enum bg_parse_mode mode)
{
	size_t start = 0, length = bg_span_length(text);
	bool odd = false;

	for (size_t i = 0; i <= length; i++) {
		if (i < length && text.at[i] != '.') {
			if (rule->text[i])
				continue;
			/* The wire carries any byte, and a rule for a parent still matches. */
			if (mode == BG_PARSE_RULE || text.at[i] <= ' ' || text.at[i] > '~' ||
			    strchr("/:@[](){}\\", text.at[i]))
				return bad_byte;
			rule->text[i] = text.at[i];
			odd = true;
		} else if (i == start) {
			return "the name has an empty label";
		} else if (i - start > LABEL_MAX) {
			return "a label is at most 63 bytes long";
		} else if (i < length) {
			start = i + 1;
			odd = false;
		}
	}
	return odd ? bad_byte : NULL;
}

static const char *check_last_label(struct bg_span name)
{
	const char *at = name.end;

	while (at > name.at && (bg_is_digit(at[-1]) || at[-1] == '-'))
		at--;
	if (at == name.at || at[-1] == '.')
		return "not a valid address, and a name cannot end in a number";
	return NULL;
}

static const char *parse_ascii(struct bg_rule *rule, struct bg_span text, enum bg_parse_mode mode)
{
	char previous = '.';
	const char *cause;
	size_t length;
	bool odd;

	bg_span_take_last(&text, '.');
	length = bg_span_length(text);
	if (length > BG_NAME_MAX)
		return too_long;
	odd = length > LABEL_MAX;
	for (size_t i = 0; i < length; i++) {
		char byte = name_bytes[(unsigned char)text.at[i]];

		odd |= (byte == 0) | ((byte == '.') & (previous == '.'));
		rule->text[i] = previous = byte;
	}
	if ((odd || previous == '.') && (cause = check_labels(rule, text, mode)))
		return cause;
	rule->kind = BG_RULE_DOMAIN;
	rule->length = rule->host_length = length;
	rule->text[length] = '\0';
	return check_last_label(text);
}

/* libidn2 refuses some ASCII names that DNS carries, so it sees only the others. */
static const char *parse_unicode(struct bg_rule *rule, struct bg_span text, enum bg_parse_mode mode)
{
	char copy[UNICODE_NAME_MAX + 1], *ascii;
	const char *cause;
	int result;

	if (bg_span_length(text) > UNICODE_NAME_MAX)
		return too_long;
	if (bg_span_find(text, '\0'))
		return bad_byte;
	*(char *)mempcpy(copy, text.at, bg_span_length(text)) = '\0';
	result = idn2_to_ascii_8z(copy, &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
	/* Browsers accept emoji, which only the older rules allow. */
	if (result == IDN2_DISALLOWED)
		result = idn2_to_ascii_8z(copy, &ascii, IDN2_NFC_INPUT | IDN2_TRANSITIONAL);
	if (result)
		return result == IDN2_ENCODING_ERROR ? "the text is not UTF-8"
						     : "not a valid international name";
	cause = parse_ascii(rule, bg_span_of(ascii), mode);
	idn2_free(ascii);
	return cause;
}

const char *bg_parse_name(struct bg_rule *rule, struct bg_span text, enum bg_parse_mode mode)
{
	const char *cause = parse_ascii(rule, text, mode);

	return cause && !is_ascii(text) ? parse_unicode(rule, text, mode) : cause;
}
