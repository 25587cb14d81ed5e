/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "base/json.h"

/*
 * The defaults, and each line of the file that is valid alone under its section's header. Lists and
 * the fleet are left out: a list that has lost its `action = allow` would drop what it names.
 */
int bg_config_salvage(json_t **config, const char *path, struct bg_error *err);
