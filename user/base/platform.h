/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What the programs require of a target, and what glibc has but musl or an older glibc lacks. */

#if __SIZEOF_POINTER__ != 8
#error "bloomgate needs a 64-bit target: it computes in 128 bits, and maps whole lists into memory"
#endif
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "bloomgate needs a little-endian target; only 'make library' builds on this one"
#endif

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                         \
	({                                               \
		long outcome;                            \
		do                                       \
			outcome = (call);                \
		while (outcome == -1 && errno == EINTR); \
		outcome;                                 \
	})
#endif

#ifndef __GLIBC__
static inline void *rawmemchr(const void *bytes, int byte)
{
	const unsigned char *at = bytes;

	while (*at != (unsigned char)byte)
		at++;
	return (void *)at;
}
#endif

/* The kernel's own headers have these two, but clash with the C library's. */
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif
#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif
