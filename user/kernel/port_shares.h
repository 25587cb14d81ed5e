/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Which of a flowtable port's frames the programs filter, and for which link. */

#include "kernel/datapath.h"

int bg_port_share_add(const struct bg_datapath *datapath, struct bg_port_share share, uint32_t slot,
		      struct bg_error *err);

typedef bool bg_port_share_test(const struct bg_port_share *share, uint32_t slot,
				const void *context);

/* Removes all others. */
void bg_port_shares_keep(const struct bg_datapath *datapath, bg_port_share_test *is_kept,
			 const void *context);
/* With the daemon down: no port filters for that link any longer. */
void bg_port_shares_forget(uint64_t instance, int upper);
