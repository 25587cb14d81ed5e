/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "daemon/enforce/active.h"

/* What the bans have dropped and flagged: {"drop", "flag"}. */
json_t *bg_entries_traffic(const struct bg_active *active);

/* What the entries add to `status` and the metrics. Its part is the struct bg_active. */
extern const struct bg_module bg_entries_report;
