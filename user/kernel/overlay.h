/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Edits one table of the overlay, whose layout is in datapath/overlay.h. */

#include "filter/gate.h"
#include "kernel/datapath.h"

struct bg_overlay;

/* Starts empty. The kernel goes on with the table it has until bg_overlay_publish(). */
int bg_overlay_new(struct bg_overlay **overlay, const struct bg_datapath *datapath,
		   enum bg_overlay_id id, double target_rate, struct bg_error *err);
int bg_overlay_publish(struct bg_overlay *overlay, struct bg_error *err);
void bg_overlay_free(struct bg_overlay *overlay);

/* Makes room, so that a batch grows the table once. */
int bg_overlay_reserve(struct bg_overlay *overlay, size_t extra, struct bg_error *err);
/* A batch calls this BG_OVERLAY_LOOKAHEAD keys before it edits one. */
enum { BG_OVERLAY_LOOKAHEAD = 6 };
void bg_overlay_prefetch(const struct bg_overlay *overlay, const struct bg_overlay_key *key);
/* Adds the mark or changes its end, which is in milliseconds since boot or BG_FOREVER. */
int bg_overlay_set(struct bg_overlay *overlay, const struct bg_overlay_key *key,
		   enum bg_overlay_flag mark, uint64_t until, struct bg_error *err);
void bg_overlay_unset(struct bg_overlay *overlay, const struct bg_overlay_key *key,
		      enum bg_overlay_flag mark);
/* When the mark ends or ended, or 0 if the key does not bear it. */
uint64_t bg_overlay_until(const struct bg_overlay *overlay, const struct bg_overlay_key *key,
			  enum bg_overlay_flag mark);
/* Rebuilds a table that has become far too large for its entries. */
int bg_overlay_shrink(struct bg_overlay *overlay, struct bg_error *err);

/* For datapath/overlay_lookup.h. Valid until the next edit. */
union bg_overlay_line *bg_overlay_lines(const struct bg_overlay *overlay);

struct bg_overlay_info {
	size_t entries, bytes;
	uint32_t map_id;
	struct bg_gate_shape gate;
	struct bg_gate_health health;
};

struct bg_overlay_info bg_overlay_info(const struct bg_overlay *overlay);
size_t bg_overlay_count(const struct bg_overlay *overlay, enum bg_overlay_flag mark);
