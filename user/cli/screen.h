/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The whole terminal, borrowed. It is given back however the program ends or is suspended. */

#include <stdbool.h>

bool bg_screen_is_available(void);
void bg_screen_open(void);
void bg_screen_close(void);

int bg_screen_rows(void);
/* Shows what fits of these lines of printable ASCII. One after a blank line is a heading. */
void bg_screen_draw(const char *lines);
/* Returns early when the screen needs drawing again, and false when the user quits. */
bool bg_screen_wait(int milliseconds);
