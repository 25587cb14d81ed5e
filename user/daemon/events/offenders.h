/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * The keys that match most often, for `top`. They are counted only while someone keeps asking, in
 * a table of fixed size (Metwally's Space-Saving): a new key takes the weakest place and inherits
 * its score, so a heavy hitter gets in however many others there are.
 */

#include "daemon/events/events.h"

struct bg_offenders;

int bg_offenders_new(struct bg_offenders **offenders, struct bg_core *core,
		     struct bg_events *events, struct bg_error *err);
/* The result of `top`. Counting goes on for a few seconds after each call. */
json_t *bg_offenders_describe(struct bg_offenders *offenders);
