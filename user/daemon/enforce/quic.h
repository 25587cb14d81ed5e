/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Keeps the QUIC thread on the running datapath, and reports what it and the kernel count. */

#include "daemon/enforce/links.h"

/* Before any link is attached. */
int bg_quic_keeper_new(struct bg_core *core, struct bg_active *active,
		       const struct bg_attacher *attacher, struct bg_error *err);
