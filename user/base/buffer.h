/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/error.h"

/*
 * Growing bytes. Zero is empty. Running out of memory sets `failed` and drops the append, so a
 * writer checks once, at the end.
 */
struct bg_buffer {
	char *data;
	size_t length;
	size_t capacity;
	bool failed;
};

#define bg_autobuffer __attribute__((cleanup(bg_buffer_free)))

void bg_buffer_free(struct bg_buffer *buffer);
bool bg_buffer_grow(struct bg_buffer *buffer, size_t extra);
void bg_buffer_printf(struct bg_buffer *buffer, const char *format, ...) bg_printf(2, 3);

/* Room for `extra` bytes and a NUL, or NULL. The caller adds what it wrote to `length`. */
static inline char *bg_buffer_reserve(struct bg_buffer *buffer, size_t extra)
{
	if (buffer->length + extra >= buffer->capacity && !bg_buffer_grow(buffer, extra))
		return NULL;
	return buffer->data + buffer->length;
}

static inline void bg_buffer_append(struct bg_buffer *buffer, const void *bytes, size_t length)
{
	char *end = bg_buffer_reserve(buffer, length);

	if (!end || !length)
		return;
	memcpy(end, bytes, length);
	buffer->length += length;
}

static inline void bg_buffer_puts(struct bg_buffer *buffer, const char *text)
{
	bg_buffer_append(buffer, text, strlen(text));
}

/* The contents as a C string, valid until the next append. */
static inline const char *bg_buffer_string(struct bg_buffer *buffer)
{
	char *end = bg_buffer_reserve(buffer, 0);

	if (!end)
		return "";
	*end = '\0';
	return buffer->data;
}
