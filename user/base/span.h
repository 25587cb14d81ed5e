/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* A piece of someone else's text. */

#include <stdbool.h>
#include <string.h>

struct bg_span {
	const char *at, *end;
};

static inline struct bg_span bg_span_of(const char *text)
{
	return (struct bg_span){text, text + strlen(text)};
}

static inline size_t bg_span_length(struct bg_span span)
{
	return span.end - span.at;
}

static inline bool bg_span_is_empty(struct bg_span span)
{
	return span.at == span.end;
}

/* The first byte, or NUL. */
static inline char bg_span_peek(struct bg_span span)
{
	return span.at < span.end ? *span.at : 0;
}

static inline bool bg_is_space(char byte)
{
	return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline bool bg_is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

static inline char bg_lower(char byte)
{
	return byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte;
}

static inline bool bg_is_letter(char byte)
{
	return bg_lower(byte) >= 'a' && bg_lower(byte) <= 'z';
}

static inline void bg_span_skip_spaces(struct bg_span *span)
{
	while (span->at < span->end && bg_is_space(*span->at))
		span->at++;
}

static inline struct bg_span bg_span_trim(struct bg_span span)
{
	bg_span_skip_spaces(&span);
	while (span.at < span.end && bg_is_space(span.end[-1]))
		span.end--;
	return span;
}

/* Comparisons ignore the case of the span. `prefix` is in lower case. */
static inline bool bg_span_starts(struct bg_span span, const char *prefix)
{
	size_t length = strlen(prefix);

	if (bg_span_length(span) < length)
		return false;
	for (size_t i = 0; i < length; i++)
		if (bg_lower(span.at[i]) != prefix[i])
			return false;
	return true;
}

static inline bool bg_span_is(struct bg_span span, const char *text)
{
	return bg_span_length(span) == strlen(text) && bg_span_starts(span, text);
}

static inline bool bg_span_take(struct bg_span *span, const char *prefix)
{
	if (!bg_span_starts(*span, prefix))
		return false;
	span->at += strlen(prefix);
	return true;
}

static inline bool bg_span_take_last(struct bg_span *span, char byte)
{
	if (bg_span_is_empty(*span) || span->end[-1] != byte)
		return false;
	span->end--;
	return true;
}

static inline const char *bg_span_find(struct bg_span span, char byte)
{
	return memchr(span.at, byte, bg_span_length(span));
}

static inline const char *bg_span_search(struct bg_span span, const char *text)
{
	return memmem(span.at, bg_span_length(span), text, strlen(text));
}

/* Takes the text before `separator`, or all of it, and the separator too. */
static inline struct bg_span bg_span_cut(struct bg_span *span, char separator)
{
	const char *found = bg_span_find(*span, separator);
	struct bg_span before = {span->at, found ?: span->end};

	span->at = found ? found + 1 : span->end;
	return before;
}

/* Takes the text before the next space, and the spaces after it. */
static inline struct bg_span bg_span_word(struct bg_span *span)
{
	struct bg_span word = {span->at, span->at};

	while (word.end < span->end && !bg_is_space(*word.end))
		word.end++;
	span->at = word.end;
	bg_span_skip_spaces(span);
	return word;
}

static inline bool bg_span_is_number(struct bg_span span)
{
	for (const char *at = span.at; at < span.end; at++)
		if (!bg_is_digit(*at))
			return false;
	return !bg_span_is_empty(span);
}

static inline struct bg_span bg_span_unquote(struct bg_span span)
{
	char quote = bg_span_peek(span);

	if ((quote != '"' && quote != '\'') || bg_span_length(span) < 2 || span.end[-1] != quote)
		return span;
	return bg_span_trim((struct bg_span){span.at + 1, span.end - 1});
}
