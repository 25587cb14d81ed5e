/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Everything under datapath/ compiles both for BPF and for the host. */

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#define BG_INLINE static inline __attribute__((always_inline))
#define bg_likely(condition) __builtin_expect(!!(condition), 1)
#define bg_unlikely(condition) __builtin_expect(!!(condition), 0)

/* Stops clang from reshaping a value so that the verifier loses track of its bounds. */
#ifdef __bpf__
#define bg_opaque(variable) asm volatile("" : "+r"(variable))
#else
#define bg_opaque(variable) ((void)0)
#endif

/* By the low 6 bits of `count`. BPF defines its shifts that way, but clang would mask them again.
 */
BG_INLINE __u64 bg_shift_right(__u64 value, __u64 count)
{
#ifdef __bpf__
	asm("%0 >>= %1" : "+r"(value) : "r"(count));
	return value;
#else
	return value >> (count & 63);
#endif
}

#define bg_read_once(place) (*(const volatile __typeof__(place) *)&(place))

enum {
	BG_NAME_MAX = 253,
	BG_URL_MAX = 2048,
};
