/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/array.h"

void bg_buffer_free(struct bg_buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct bg_buffer){0};
}

bool bg_buffer_grow(struct bg_buffer *buffer, size_t extra)
{
	if (bg_array_grow(&buffer->data, &buffer->capacity, buffer->length + extra + 64, 1))
		return true;
	buffer->failed = true;
	return false;
}

void bg_buffer_printf(struct bg_buffer *buffer, const char *format, ...)
{
	for (size_t room = 128;;) {
		char *end = bg_buffer_reserve(buffer, room);
		va_list args;
		size_t length;

		if (!end)
			return;
		va_start(args, format);
		length = vsnprintf(end, room + 1, format, args);
		va_end(args);
		if (length <= room) {
			buffer->length += length;
			return;
		}
		room = length;
	}
}
