/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void bg_printf(3, 0)
	join(struct bg_error *err, const char *cause, const char *format, va_list args)
{
	struct bg_error joined;
	size_t length = vsnprintf(joined.message, sizeof(joined.message), format, args);

	if (*cause && length < sizeof(joined.message))
		snprintf(joined.message + length, sizeof(joined.message) - length, ": %.600s",
			 cause);
	*err = joined;
}

void bg_error_set(struct bg_error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	join(err, "", format, args);
	va_end(args);
}

int bg_error_set_errno(struct bg_error *err, const char *format, ...)
{
	int code = errno ? errno : EIO;
	va_list args;

	va_start(args, format);
	join(err, strerror(code), format, args);
	va_end(args);
	return -code;
}

void bg_error_prefix(struct bg_error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	join(err, err->message, format, args);
	va_end(args);
}
