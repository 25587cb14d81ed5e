/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * ThreadSanitizer does not see mremap() move memory, so it blames the next thread that gets the
 * old addresses. This one moves by calls that it does see.
 */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

void *bg_copying_mremap(void *old, size_t old_size, size_t new_size);

void *bg_copying_mremap(void *old, size_t old_size, size_t new_size)
{
	void *moved =
		mmap(NULL, new_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (moved != MAP_FAILED) {
		memcpy(moved, old, MIN(old_size, new_size));
		munmap(old, old_size);
	}
	return moved;
}
