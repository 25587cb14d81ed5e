/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The segment files in the state directory: new ones under incoming/, kept ones under segments/. */

#include "base/json.h"
#include "store/segment.h"

/* The name of a file under incoming/. Empty means none. */
struct bg_staged {
	char name[24];
};

/* Makes both directories. `*is_empty` says whether no segment is kept. */
int bg_segment_store_prepare(bool *is_empty, struct bg_error *err);

/* Returns a descriptor to write a segment to. The file is safe from sweeps while that is open. */
int bg_staged_create(struct bg_staged *staged, struct bg_error *err);
int bg_staged_parse(struct bg_staged *staged, const char *name, struct bg_error *err);
/* Checks the whole file. `expected` may be NULL. */
int bg_staged_open(const struct bg_staged *staged, const struct bg_digest *expected,
		   struct bg_segment **segment, struct bg_error *err);
/* Moves the file, opened as `segment`, among the stored segments and syncs it. */
int bg_staged_keep(struct bg_staged *staged, const struct bg_segment *segment,
		   struct bg_error *err);
void bg_staged_discard(struct bg_staged *staged);
/* Removes what writers that died have left. */
void bg_staged_sweep(void);

int bg_segment_store_open(const struct bg_digest *digest, struct bg_segment **segment,
			  struct bg_error *err);
/* Removes every segment whose digest is not a key of `kept`. */
void bg_segment_store_sweep(const json_t *kept);
