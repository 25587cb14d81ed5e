/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "fetch/reader.h"

/* What bloomgate-fetch does, in this process: read or download, unpack, parse, write. */
int bg_pipeline_run(const struct bg_feed *feed, int segment_fd, json_t *report,
		    struct bg_error *err);
