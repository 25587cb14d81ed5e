/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * Follows handshakes from the kernel's records to a verdict, and then releases or refuses them.
 * It makes no system call but for memory, so a fuzzer can drive it.
 */

#include "quic/frames.h"

enum bg_quic_counter {
	/* Handshakes, by how they ended. */
	BG_QUIC_COUNT_NAMED,
	BG_QUIC_COUNT_NAMELESS,
	BG_QUIC_COUNT_MALFORMED,
	BG_QUIC_COUNT_TOO_LONG,
	BG_QUIC_COUNT_UNDECRYPTABLE,
	BG_QUIC_COUNT_ABANDONED,
	BG_QUIC_COUNT_EVICTED,
	/* Frames. */
	BG_QUIC_COUNT_RELEASED,
	BG_QUIC_COUNT_DISCARDED,
	BG_QUIC_COUNT_REFUSALS,
	BG_QUIC_COUNTERS,
};

struct bg_quic_actions {
	/* As the program quic_lookup. */
	uint32_t (*lookup)(void *context, const struct bg_quic_finding *finding);
	/* Its context is the lookup's too. */
	struct bg_quic_sender sender;
};

struct bg_quic_tracker;

/* NULL without memory. */
struct bg_quic_tracker *bg_quic_tracker_new(struct bg_quic_actions actions);
void bg_quic_tracker_free(struct bg_quic_tracker *tracker);

void bg_quic_tracker_take(struct bg_quic_tracker *tracker, const void *record, size_t size);
/* Forgets old handshakes. `now` is as in a record. */
void bg_quic_tracker_expire(struct bg_quic_tracker *tracker, uint64_t now);

/* The one function that another thread may call. */
uint64_t bg_quic_tracker_count(const struct bg_quic_tracker *tracker, enum bg_quic_counter counter);
