/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fetch/window.h"

#include <sys/mman.h>
#include <sys/param.h>

/* Each mapping starts with its size. */
enum { HEADER_BYTES = 64 };

/* RLIMIT_DATA leaves shared mappings out. */
void *bg_window_allocate(void *window, size_t size)
{
	size_t *header = mmap(NULL, HEADER_BYTES + size, PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (header == MAP_FAILED)
		return NULL;
	*header = size;
	((struct bg_window *)window)->allocated += size;
	return (char *)header + HEADER_BYTES;
}

void bg_window_release(void *window, void *memory)
{
	size_t *header;

	if (!memory)
		return;
	header = (size_t *)memory - HEADER_BYTES / sizeof(*header);
	((struct bg_window *)window)->allocated -= *header;
	munmap(header, HEADER_BYTES + *header);
}

bool bg_window_fill(struct bg_window *window, size_t length)
{
	size_t filled = MIN(window->written + length, window->allocated);
	void *charge;

	window->written += length;
	if (filled <= window->charged)
		return true;
	charge = window->charge ? mremap(window->charge, window->charged, filled, MREMAP_MAYMOVE)
				: mmap(NULL, filled, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (charge == MAP_FAILED)
		return false;
	window->charge = charge;
	window->charged = filled;
	return true;
}

void bg_window_free(struct bg_window *window)
{
	if (window->charge)
		munmap(window->charge, window->charged);
}
