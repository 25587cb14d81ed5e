/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * What a BPF program costs per packet, with a different key in every packet. docs/performance.md
 * gives the method. Any failure, a wrong verdict included, ends the process.
 */

#include <bpf/libbpf.h>

#include "bench/support/driver.h"
#include "support/rig.h"

/*
 * Every packet is `frame` with one key written over the spans. A key is the bytes of the spans, one
 * after another. Where content differs in length, pad the frame and let a span cover the lengths in
 * its headers. A program that rewrites the packet needs spans over all that it changes.
 */
struct traffic {
	const struct frame *frame;
	struct driver_span spans[DRIVER_SPANS];
	const void *keys;
	size_t key_count;
	/* The verdict on every packet. A peer passes what we flag. */
	enum bg_action verdict;
};

struct contender {
	const char *name;
	/* Ours. Its counters are checked against all packets that were timed. */
	struct rig *rig;
	/* A peer, when there is no rig. For XDP its section is "xdp.frags". */
	int program;
	/* The result, above an empty program. */
	double nanoseconds;
};

/* A rig without CMocka's runner. Add lists, then call bench_rig_load(). */
struct rig *bench_rig_new(void);
/* rig_load(), and what the daemon adds on a host: its link, and protection of its neighbours. */
void bench_rig_load(struct rig *rig);
void bench_rig_free(struct rig *rig);

/* The addresses of that host. */
#define BENCH_HOST4 "198.18.0.1"
#define BENCH_HOST6 "2001:db8:ffff::1"

/* Opens what tests/bench/NAME.bpf.c builds, without loading it. */
struct bpf_object *bench_object_open(const char *name);
int bench_program(const struct bpf_object *object, const char *name);

/* Each key once, untimed. */
void packets_send_all(enum bg_hook hook, const struct traffic *traffic, struct rig *rig);
void packet_costs_measure(enum bg_hook hook, const struct traffic *traffic,
			  struct contender *contenders, size_t count);
/* One line of JSON, for harness.packet_row(). */
void packet_costs_print(const struct contender *contenders, size_t count);
