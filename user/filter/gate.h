/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The host's side of the kernel's gates, whose layout is in datapath/gate.h. */

#include <stdint.h>

struct bg_gate_shape {
	uint32_t words;
	uint32_t hashes;
};

/* The smallest gate that holds `keys` at a false-positive rate of `rate`. At least one word. */
struct bg_gate_shape bg_gate_shape_for(uint64_t keys, double rate);

struct bg_gate_health {
	double fill_ratio;
	double predicted_rate;
};

/* From the words as built, so it holds for any distribution of keys. */
struct bg_gate_health bg_gate_measure(const uint64_t *words, struct bg_gate_shape shape);

/* A counting filter that keeps the bits of a gate, so that keys can leave the gate again. */
struct bg_counting_gate;

/* `words` is zeroed, stays the caller's, and may be read by the kernel at any time. */
struct bg_counting_gate *bg_counting_gate_new(uint64_t *words, struct bg_gate_shape shape);
void bg_counting_gate_free(struct bg_counting_gate *gate);
void bg_counting_gate_prefetch(const struct bg_counting_gate *gate, uint64_t hash);
void bg_counting_gate_add(struct bg_counting_gate *gate, uint64_t hash);
void bg_counting_gate_remove(struct bg_counting_gate *gate, uint64_t hash);
/* Takes constant time. */
struct bg_gate_health bg_counting_gate_health(const struct bg_counting_gate *gate);
