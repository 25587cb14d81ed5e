/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/log.h"

#include <stdarg.h>

#include "base/text.h"

void bg_log(const char *format, ...)
{
	bg_autobuffer struct bg_buffer line = {0};
	char message[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	bg_text_escape(&line, message, strlen(message));
	fprintf(stderr, "%s: %s\n", program_invocation_short_name,
		line.failed ? "out of memory" : bg_buffer_string(&line));
}
