/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/doctor/findings.h"

#include <stdarg.h>

void bg_doctor_find(json_t *findings, const char *subject, enum bg_finding_level level,
		    const char *advice, const char *format, ...)
{
	static const char *const levels[] = {"ok", "note", "problem"};
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	json_array_append_new(findings, json_pack("{sosssoss*}", "subject", bg_json_text(subject),
						  "level", levels[level], "text",
						  bg_json_text(text), "advice", advice));
}
