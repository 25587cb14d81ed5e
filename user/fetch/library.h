/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* libcurl and libzip take 7 ms to load, which a push of a plain file should not pay. */

#include <stddef.h>

#include "base/error.h"

/* Makers of a struct of function pointers, and of its table of names, from one list. */
#define BG_LIBRARY_POINTER(name) __typeof__(name) *(name);
#define BG_LIBRARY_NAME(name) #name,

/* `functions` is such a struct, and `names` ends with NULL. */
int bg_library_load(const char *file, const char *const *names, void *functions,
		    struct bg_error *err);
