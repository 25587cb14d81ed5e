/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The segment files in the state directory: new ones under incoming/, kept ones under segments/. */

#include "base/json.h"
#include "store/segment.h"

/* The name of a file under incoming/. Empty means none. */
struct bg_incoming {
	char name[24];
};

/* Makes both directories. `*is_empty` says whether no segment is kept. */
int bg_shelf_prepare(bool *is_empty, struct bg_error *err);

/* Returns a descriptor to write a segment to. The file is safe from sweeps while that is open. */
int bg_incoming_create(struct bg_incoming *incoming, struct bg_error *err);
int bg_incoming_parse(struct bg_incoming *incoming, const char *name, struct bg_error *err);
/* Checks the whole file. `expected` may be NULL. */
int bg_incoming_open(const struct bg_incoming *incoming, const struct bg_digest *expected,
		     struct bg_segment **segment, struct bg_error *err);
/* Moves the file, opened as `segment`, to the shelf and syncs it. */
int bg_incoming_keep(struct bg_incoming *incoming, const struct bg_segment *segment,
		     struct bg_error *err);
void bg_incoming_discard(struct bg_incoming *incoming);
/* Removes what writers that died have left. */
void bg_incoming_sweep(void);

int bg_shelf_open(const struct bg_digest *digest, struct bg_segment **segment,
		  struct bg_error *err);
/* Removes every segment whose digest is not a key of `kept`. */
void bg_shelf_sweep(const json_t *kept);
