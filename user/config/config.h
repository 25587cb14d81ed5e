/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * The configuration file as checked JSON: config["filter"]["target_rate"] for a plain section, and
 * config["list"]["NAME"]["action"] for a named one. A key that may repeat is an array, and a
 * duration is in milliseconds. Absent keys are absent, except for those with a default.
 */

#include "base/json.h"

/* With a NULL path it reads the default file, which need not exist. */
int bg_config_read(json_t **config, const char *path, struct bg_error *err);
/* The same. `err` may quote a mistyped secret, and `public` says where it is and quotes nothing. */
int bg_config_read_and_locate(json_t **config, const char *path, struct bg_error *public,
			      struct bg_error *err);

static inline json_t *bg_config_section(const json_t *config, const char *section)
{
	return json_object_get(config, section);
}

/* "auto", "native", "generic" or "tc", ended by NULL. */
extern const char *const bg_mode_names[];
enum bg_mode { BG_MODE_AUTO, BG_MODE_NATIVE, BG_MODE_GENERIC, BG_MODE_TC };

/* These check values from the file, the command line and the API alike. */
int bg_parse_choice(const char *const names[], const char *text, int *index, struct bg_error *err);
int bg_parse_switch(const char *text, bool *on, struct bg_error *err);
int bg_check_interface_pattern(const char *pattern, struct bg_error *err);
int bg_check_listen_address(const char *text, struct bg_error *err);
