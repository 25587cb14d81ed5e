/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/core/troubles.h"

#include <stdarg.h>

#include "base/log.h"
#include "daemon/core/status.h"

static char standing[BG_TROUBLES][1024];

void bg_trouble_set(enum bg_trouble trouble, const char *format, ...)
{
	char text[sizeof(*standing)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (strcmp(standing[trouble], text) != 0)
		bg_log("%s", text);
	bg_copy_string(standing[trouble], text);
}

bool bg_trouble_clear(enum bg_trouble trouble)
{
	bool stood = standing[trouble][0];

	standing[trouble][0] = '\0';
	return stood;
}

void bg_troubles_describe(json_t *status)
{
	for (int trouble = 0; trouble < BG_TROUBLES; trouble++)
		if (standing[trouble][0])
			bg_status_attention(status, "%s", standing[trouble]);
}
