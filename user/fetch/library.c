/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fetch/library.h"

#include <dlfcn.h>

int bg_library_load(const char *file, const char *const *names, void *functions,
		    struct bg_error *err)
{
	void *library = dlopen(file, RTLD_LAZY), **function = functions;

	for (; library && *names; names++, function++)
		if (!(*function = dlsym(library, *names)))
			break;
	return *names ? bg_fail(err, -ELIBACC, "cannot load %s", dlerror()) : 0;
}
