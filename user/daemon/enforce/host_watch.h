/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Passes the kernel's netlink events on links, addresses and routes to those who act on them. */

#include "daemon/enforce/links.h"

int bg_host_watch_new(struct bg_core *core, struct bg_exemptions *exemptions,
		      struct bg_attacher *attacher, struct bg_error *err);
