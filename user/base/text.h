/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"

/* Appends outside bytes so that they stay text: anything but printable ASCII becomes \xNN. */
void bg_text_escape(struct bg_buffer *out, const char *bytes, size_t length);

/* The same, but printable UTF-8 stays as it is: for giving a user's own key back. */
void bg_text_show(struct bg_buffer *out, const char *bytes, size_t length);

/* As bg_text_escape(), cut to fit a message: bg_fail(err, -EINVAL, "'%s': ...", bg_quote(key,
 * n).text). */
struct bg_quoted {
	char text[164];
};
struct bg_quoted bg_quote(const char *bytes, size_t length);

static inline struct bg_quoted bg_quote_string(const char *text)
{
	return bg_quote(text, strlen(text));
}

/* "90", "60s", "10m", "1h30m", "7d", "2w" or "500ms", in milliseconds. */
int bg_parse_duration(const char *text, int64_t *milliseconds, struct bg_error *err);
/* The two largest units, such as "1h30m". */
struct bg_quoted bg_format_duration(int64_t milliseconds);

void bg_format_hex(char *out, const uint8_t *bytes, size_t length);

/* Names of lists, sets and owners: 1 to BG_LABEL_MAX of [A-Za-z0-9_.-], led by a letter or digit.
 */
enum { BG_LABEL_MAX = 63 };
int bg_check_label(const char *what, const char *label, struct bg_error *err);

/* `words` are separated by single spaces. */
bool bg_words_include(const char *words, const char *word);

/* `names` ends with NULL. The index of `name`, in any case, or -1. */
int bg_name_index(const char *const names[], const char *name);
int bg_parse_choice(const char *const names[], const char *text, int *index, struct bg_error *err);
int bg_parse_switch(const char *text, bool *on, struct bg_error *err);

/* Copies as much as fits. */
#define bg_copy_string(array, text) \
	snprintf(array, sizeof(array), "%.*s", (int)sizeof(array) - 1, text)
