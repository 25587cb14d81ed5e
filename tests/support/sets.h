/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* One set, named "s", in a directory of its own. Key number N is the text "key-N". */

#include "set/set.h"
#include "support/filters.h"

struct bg_set_rig {
	char directory[64];
	double fill_alarm;
	struct bg_sets *sets;
	struct bg_set *set;
	struct bg_error err;
};

int bg_set_rig_setup(void **state);
int bg_set_rig_teardown(void **state);
#define bg_set_test(function) \
	cmocka_unit_test_setup_teardown(function, bg_set_rig_setup, bg_set_rig_teardown)

/* Replaces the set, if there is one. */
void bg_set_rig_create(struct bg_set_rig *rig, struct bg_set_options options);
void bg_set_rig_close(struct bg_set_rig *rig);
/* Closes first if need be. */
void bg_set_rig_open(struct bg_set_rig *rig);
struct bg_set_info bg_set_rig_info(struct bg_set_rig *rig);

/* Runs one batch, and returns how many results were true, or the error. */
long bg_set_rig_run(struct bg_set_rig *rig, bg_set_operation *operation, uint64_t first,
		    size_t count);
