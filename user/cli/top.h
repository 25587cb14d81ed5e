/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <stdio.h>

#include "cli/command.h"

int bg_top(struct bg_call *call, struct bg_error *err);
/* Prints what `top --json` would, in at most `rows` lines where that can be done. */
void bg_top_print(FILE *out, const json_t *view, int rows);
