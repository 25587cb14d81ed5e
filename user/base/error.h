/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <errno.h>

#include "base/platform.h"

/* Functions that can fail return 0 or a negative errno, and say why in a bg_error. */
struct bg_error {
	char message[640];
};

#define bg_printf(string, first) __attribute__((format(printf, string, first)))

void bg_error_set(struct bg_error *err, const char *format, ...) bg_printf(2, 3);
/* Appends ": " and the text of errno. Returns -errno. */
int bg_error_set_errno(struct bg_error *err, const char *format, ...) bg_printf(2, 3);
void bg_error_prefix(struct bg_error *err, const char *format, ...) bg_printf(2, 3);

/* Macros, so that static analysis can see that the result is not 0. */
#define bg_fail(err, code, ...) (bg_error_set(err, __VA_ARGS__), (code))
#define bg_fail_errno(err, ...) bg_negative(bg_error_set_errno(err, __VA_ARGS__))
/* Puts the place in front of a callee's message. */
#define bg_fail_in(err, code, ...) (bg_error_prefix(err, __VA_ARGS__), (code))
#define bg_fail_memory(err) bg_fail(err, -ENOMEM, "out of memory")

static inline int bg_negative(int code)
{
	return code < 0 ? code : -1;
}
