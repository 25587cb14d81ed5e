/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "base/error.h"

/* One line on stderr, after the program's name. Control characters are escaped. */
void bg_log(const char *format, ...) bg_printf(1, 2);
