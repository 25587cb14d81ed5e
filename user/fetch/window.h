/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * A decoder's memory. A header can ask for a window of 128 MiB, of which a short feed touches one
 * page. So the window counts against the reader's memory limit only as far as it has been filled.
 */

#include <stdbool.h>
#include <stddef.h>

/* Zero is empty. */
struct bg_window {
	/* How many bytes the decoder has allocated, and how many it has put out. */
	size_t allocated, written;
	/* A mapping that is never touched, and counts against the limit in the window's place. */
	void *charge;
	size_t charged;
};

/* These two have the form of a decoder's allocator. */
void *bg_window_allocate(void *window, size_t size);
void bg_window_release(void *window, void *memory);
/* Counts the decoder's output. False if the window is now over the limit. */
bool bg_window_fill(struct bg_window *window, size_t length);
void bg_window_free(struct bg_window *window);
