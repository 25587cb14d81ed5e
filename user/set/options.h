/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "base/json.h"
#include "set/set.h"

/*
 * Takes "kind", "keys" and "rate" from `given`, where it has them. A number may be text as people
 * type it: 1000000, 1,000,000, 1e6 or 1M, and 0.01 or 1%.
 */
int bg_set_options_update(struct bg_set_options *options, const json_t *given,
			  struct bg_error *err);
