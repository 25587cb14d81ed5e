/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Segments for tests. Failures end the test. */

#include "base/json.h"
#include "store/segment.h"

/* Maps the segment that was written to `fd`. */
struct bg_segment *bg_test_segment_at(int fd);
/* Runs the reader's whole pipeline in this process. NULL, with `err` set, if it refuses. */
struct bg_segment *bg_test_read_feed(const void *bytes, size_t length, const char *format,
				     const char *column, json_t *report, struct bg_error *err);
/* All rules in order, with a space between them. Valid until the next call. */
const char *bg_test_segment_text(const struct bg_segment *segment);
/* Whether a rule matches the key and no exception does. */
bool bg_test_segment_blocks(const struct bg_segment *segment, const char *key);
