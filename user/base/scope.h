/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#include "base/platform.h"

/* Scope frees what a function owns, and bg_move() hands it over. */
#define bg_scoped(release) __attribute__((cleanup(release)))
#define bg_autofree bg_scoped(bg_free_pointer)
#define bg_autoclose bg_scoped(bg_close)

#define bg_move(owner)                                 \
	({                                             \
		__typeof__(*(owner)) moved = *(owner); \
		*(owner) = NULL;                       \
		moved;                                 \
	})

#define bg_count_of(array) (sizeof(array) / sizeof((array)[0]))
#define bg_unused __attribute__((unused))

static inline void bg_free_pointer(void *owner)
{
	free(*(void **)owner);
}

static inline void bg_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline int bg_move_fd(int *owner)
{
	int fd = *owner;

	*owner = -1;
	return fd;
}
