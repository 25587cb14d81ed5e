/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Chooses a link's mode, and moves it from the hooks it has to those it should have. */

#include "daemon/links.h"

/* Fills in everything from `mode` to `problem`. At no moment is an attached link unfiltered. */
void bg_hooks_attach(struct bg_datapath *datapath, struct bg_attachment *attachment);
int bg_hooks_detach(uint64_t instance, int ifindex, struct bg_error *err);
/* Whether the hooks that it is meant to have are still there. */
bool bg_hooks_are_intact(uint64_t instance, const struct bg_attachment *attachment, bool check_tc);
