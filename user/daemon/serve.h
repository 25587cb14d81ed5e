/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The running daemon: makes each part, gives it the parts that it needs, and runs the loop. */

#include "config/config.h"

struct bg_serve_options {
	/* NULL for the defaults. */
	const char *config_path, *metrics;
	/* The -i options. */
	bg_strings interfaces;
	enum bg_mode mode;
};

/* Returns on SIGTERM or SIGINT. Threads may still be running, so the process must then end. */
int bg_serve(const struct bg_serve_options *options, struct bg_error *err);
