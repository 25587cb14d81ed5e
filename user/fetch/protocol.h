/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * The reader takes a JSON request, and answers with a segment and a JSON report, on pipes. It
 * never holds the segment's file, so it cannot change the bytes after they have been checked.
 * A report with an "error" is a failure.
 */
enum {
	BG_FETCH_INPUT_FD = 0,
	BG_FETCH_REPORT_FD = 1,
	BG_FETCH_REQUEST_FD = 3,
	BG_FETCH_SEGMENT_FD
};

enum { BG_FETCH_REQUEST_MAX = 32 << 10, BG_FETCH_REPORT_MAX = 1 << 20 };
