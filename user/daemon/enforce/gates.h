/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The health of the image's gates, and a new seed for one that has drifted. */

#include "daemon/enforce/links.h"

int bg_gate_watch_new(struct bg_core *core, struct bg_active *active, struct bg_attacher *attacher,
		      struct bg_error *err);
