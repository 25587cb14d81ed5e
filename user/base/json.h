/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/scope.h"

#define bg_autojson bg_scoped(bg_json_release)

static inline void bg_json_release(json_t **value)
{
	json_decref(*value);
}

/* Members of an object. One that is absent or of another type reads as "", 0 or false. */
static inline const char *bg_json_string(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static inline long long bg_json_integer(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static inline double bg_json_number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static inline bool bg_json_bool(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

/* A string from bytes of any origin, escaped as by bg_text_escape(). */
json_t *bg_json_text(const char *bytes);
/* Appends the value on one line, with no newline. */
void bg_json_append(struct bg_buffer *out, const json_t *value);
/* Appends a string of bytes of any origin, shown as by bg_text_show(). For results in bulk. */
void bg_json_append_text(struct bg_buffer *out, const char *bytes, size_t length);
