/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/core/troubles.h"

#include <stdarg.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/core/status.h"

void bg_trouble_set(struct bg_troubles *troubles, enum bg_trouble trouble, const char *format, ...)
{
	char text[sizeof(*troubles->standing)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (strcmp(troubles->standing[trouble], text) != 0)
		bg_log("%s", text);
	bg_copy_string(troubles->standing[trouble], text);
}

bool bg_trouble_clear(struct bg_troubles *troubles, enum bg_trouble trouble)
{
	bool stood = troubles->standing[trouble][0];

	troubles->standing[trouble][0] = '\0';
	return stood;
}

void bg_troubles_describe(const struct bg_troubles *troubles, json_t *status)
{
	for (int trouble = 0; trouble < BG_TROUBLES; trouble++)
		if (troubles->standing[trouble][0])
			bg_status_attention(status, "%s", troubles->standing[trouble]);
}
