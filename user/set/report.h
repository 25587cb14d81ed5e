/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "base/json.h"
#include "set/set.h"

/* A set as the API describes it. */
json_t *bg_set_report(const struct bg_set_info *info);
/* What an operator should know about the set, or NULL. */
const char *bg_set_warning(const struct bg_set_info *info);
