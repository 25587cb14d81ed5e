/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <poll.h>

#include "base/text.h"
#include "cli/command.h"

enum { BATCH_BYTES = 1 << 20 };

static bool input_is_ready(void)
{
	return poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) > 0;
}

static size_t count_lines(const char *text, size_t length)
{
	enum { BLOCK = 128 };
	size_t count = 0, i = 0;

	/* At -O2 the compiler vectorises only a loop of fixed length. */
	for (; i + BLOCK <= length; i += BLOCK) {
		unsigned char in_block = 0;

		for (size_t j = 0; j < BLOCK; j++)
			in_block += text[i + j] == '\n';
		count += in_block;
	}
	for (; i < length; i++)
		count += text[i] == '\n';
	return count;
}

static int read_batches(struct bg_call *call, bg_batch_handler *handle, void *context,
			struct bg_error *err)
{
	static char text[BATCH_BYTES];
	size_t length = 0, line = 1;

	for (bool ended = false; !ended;) {
		ssize_t step = TEMP_FAILURE_RETRY(
			read(STDIN_FILENO, text + length, sizeof(text) - length));
		const char *last;
		size_t whole;
		int rc;

		if (step < 0)
			return bg_fail_errno(err, "cannot read standard input");
		ended = !step;
		length += step;
		if (!ended && length < sizeof(text) && input_is_ready())
			continue;
		last = memrchr(text, '\n', length);
		whole = ended ? length : last ? (size_t)(last + 1 - text) : 0;
		if (!whole && length == sizeof(text))
			return bg_fail(err, -E2BIG,
				       "standard input:%zu: the line is longer than 1 MiB", line);
		rc = whole ? handle(call, text, whole, line, context, err) : 0;
		if (rc)
			return rc;
		fflush(stdout);
		line += count_lines(text, whole);
		length -= whole;
		memmove(text, text + whole, length);
	}
	return 0;
}

int bg_call_each_batch(struct bg_call *call, int first, bg_batch_handler *handle, void *context,
		       struct bg_error *err)
{
	bg_autobuffer struct bg_buffer lines = {0};

	if (call->count == first + 1 && !strcmp(call->operands[first], "-"))
		return read_batches(call, handle, context, err);
	for (int i = first; i < call->count; i++) {
		const char *key = call->operands[i];

		if (!*key || strchr(key, '\n'))
			return bg_fail(err, -EINVAL, "'%s': a key is one line of text",
				       bg_quote_string(key).text);
		bg_buffer_printf(&lines, "%s\n", key);
	}
	return lines.failed ? bg_fail_memory(err)
			    : handle(call, lines.data, lines.length, 0, context, err);
}
