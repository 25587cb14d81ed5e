/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Keys as lines, and answers as lines: the same for the API and the command line. */

#include "base/array.h"
#include "set/set.h"

typedef bg_array(struct bg_filter_key) bg_set_keys;

/*
 * Appends a key for each line that is not empty, less a CR and a byte-order mark. The keys point
 * into `text`. `first_line` is for the message about a key that is too long.
 */
int bg_set_split_lines(const char *text, size_t length, size_t first_line, bg_set_keys *keys,
		       struct bg_error *err);

/* In the compact form of a result, each key has one of these. */
enum bg_set_answer { BG_ANSWER_NO = 'n', BG_ANSWER_YES = 'y', BG_ANSWER_MAYBE = 'm' };

/* KEY<TAB>ANSWER, or {"key", "answer"}, for each key. */
void bg_set_write_answers(struct bg_buffer *out, const struct bg_filter_key *keys,
			  const char *answers, size_t count, bool as_json);

enum bg_key_style { BG_KEYS_RAW, BG_KEYS_SHOWN, BG_KEYS_JSON };

/* A line for each key whose answer is "yes". */
void bg_set_write_matched(struct bg_buffer *out, const struct bg_filter_key *keys,
			  const char *answers, size_t count, enum bg_key_style style);
