/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "set/lines.h"

#include "base/json.h"
#include "base/span.h"

int bg_set_split_lines(const char *text, size_t length, size_t first_line, bg_set_keys *keys,
		       struct bg_error *err)
{
	struct bg_span lines = {text, text + length};

	for (size_t number = first_line; !bg_span_is_empty(lines); number++) {
		struct bg_span line = bg_span_cut(&lines, '\n');

		if (bg_span_peek(line) == '\xef')
			bg_span_take(&line, "\xef\xbb\xbf");
		length = bg_span_length(line);
		length -= length && line.at[length - 1] == '\r';
		if (length > BG_SET_KEY_MAX)
			return bg_fail(err, -E2BIG, "line %zu: a key is at most %d bytes", number,
				       BG_SET_KEY_MAX);
		if (length && !bg_array_push(keys, (struct bg_filter_key){line.at, length}))
			return bg_fail_memory(err);
	}
	return 0;
}

static const char *answer_text(char answer)
{
	return answer == BG_ANSWER_NO ? "no" : answer == BG_ANSWER_YES ? "yes" : "maybe";
}

/* Leaves the object open. */
static void write_json_key(struct bg_buffer *out, struct bg_filter_key key)
{
	bg_buffer_puts(out, "{\"key\":");
	bg_json_append_text(out, key.data, key.length);
}

void bg_set_write_answers(struct bg_buffer *out, const struct bg_filter_key *keys,
			  const char *answers, size_t count, bool as_json)
{
	for (size_t i = 0; i < count; i++) {
		if (as_json) {
			write_json_key(out, keys[i]);
			bg_buffer_puts(out, ",\"answer\":\"");
			bg_buffer_puts(out, answer_text(answers[i]));
			bg_buffer_puts(out, "\"}\n");
			continue;
		}
		bg_text_show(out, keys[i].data, keys[i].length);
		if (answers[i] == BG_ANSWER_NO)
			bg_buffer_puts(out, "\tno\n");
		else
			bg_buffer_puts(out, answers[i] == BG_ANSWER_YES ? "\tyes\n" : "\tmaybe\n");
	}
}

void bg_set_write_matched(struct bg_buffer *out, const struct bg_filter_key *keys,
			  const char *answers, size_t count, enum bg_key_style style)
{
	for (size_t i = 0; i < count; i++) {
		if (answers[i] != BG_ANSWER_YES)
			continue;
		if (style == BG_KEYS_JSON)
			write_json_key(out, keys[i]);
		else if (style == BG_KEYS_SHOWN)
			bg_text_show(out, keys[i].data, keys[i].length);
		else
			bg_buffer_append(out, keys[i].data, keys[i].length);
		bg_buffer_puts(out, style == BG_KEYS_JSON ? "}\n" : "\n");
	}
}
