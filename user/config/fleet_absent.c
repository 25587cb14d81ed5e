/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Stands in for fleet.c in a build with WITH_FLEET=0. */

#include "config/sections.h"

int bg_fleet_complete_settings(bg_unused struct bg_fleet_settings *settings,
			       bg_unused const char *config_path, struct bg_error *err)
{
	return bg_fail(err, -EPERM, BG_WITHOUT_FLEETS);
}
