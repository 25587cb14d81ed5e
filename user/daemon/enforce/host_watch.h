/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * Follows the kernel's netlink events. It reads addresses, routes and resolvers on threads, for the
 * exemptions, and asks the attacher for a pass when links change.
 */

#include "daemon/enforce/links.h"

/* Before the attacher starts, so that no change is missed. */
int bg_host_watch_new(struct bg_core *core, struct bg_exemptions *exemptions,
		      struct bg_attacher *attacher, struct bg_error *err);
