/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The command line's options: those of options.c, and the rows of the tables in user/model. */

#include "cli/command.h"
#include "model/option.h"

/*
 * Fills `options` as struct bg_call describes, and `given` with each option's name as it is typed.
 * The operands are then at `optind`.
 */
int bg_cli_read_options(int argc, char **argv, json_t *options, json_t *given,
			struct bg_error *err);
bool bg_command_takes(const struct bg_command *command, const char *option);
void bg_command_print_options(const struct bg_command *command);

struct bg_option_name {
	char text[48];
};

/* How a table's option is typed, without the dashes in front: "as-is", or "no-as-is". */
struct bg_option_name bg_cli_option_name(const struct bg_option *option, bool negated);
