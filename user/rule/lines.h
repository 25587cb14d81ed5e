/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "base/span.h"

/* Takes the next key from lines as people type them. Blank lines and comments hold none. */
static inline bool bg_next_key_line(struct bg_span *lines, struct bg_span *key, size_t *line_number)
{
	while (!bg_span_is_empty(*lines)) {
		*key = bg_span_cut(lines, '\n');
		++*line_number;
		if (bg_span_peek(*key) == '\xef')
			bg_span_take(key, "\xef\xbb\xbf");
		*key = bg_span_trim(*key);
		if (!bg_span_is_empty(*key) && *key->at != '#')
			return true;
	}
	return false;
}
