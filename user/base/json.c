/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/json.h"

#include "base/text.h"

json_t *bg_json_text(const char *bytes)
{
	bg_autobuffer struct bg_buffer escaped = {0};

	bg_text_escape(&escaped, bytes, strlen(bytes));
	return json_string(bg_buffer_string(&escaped));
}

static int append(const char *bytes, size_t length, void *out)
{
	bg_buffer_append(out, bytes, length);
	return 0;
}

void bg_json_append(struct bg_buffer *out, const json_t *value)
{
	size_t flags = JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(14);

	if (json_dump_callback(value, append, out, flags))
		out->failed = true;
}

void bg_json_append_text(struct bg_buffer *out, const char *bytes, size_t length)
{
	size_t start;

	bg_buffer_puts(out, "\"");
	start = out->length;
	bg_text_show(out, bytes, length);
	if (!out->failed && (memchr(out->data + start, '"', out->length - start) ||
			     memchr(out->data + start, '\\', out->length - start))) {
		bg_autojson json_t *shown = json_stringn(out->data + start, out->length - start);

		out->length = start - 1;
		bg_json_append(out, shown);
	} else {
		bg_buffer_puts(out, "\"");
	}
}
