/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include "compile/intervals.h"

int bg_compile_addresses(struct bg_builder *builder, const struct bg_compile_input *input,
			 struct bg_classes *classes, enum bg_family family, struct bg_error *err);

/* Its two halves. `ranges` are the intervals of all lists, and `exceptions` has one entry a list.
 */
int bg_compile_tree(struct bg_builder *builder, enum bg_family family, const bg_intervals *ranges,
		    struct bg_error *err);
int bg_compile_host_addresses(struct bg_builder *builder, const struct bg_compile_input *input,
			      struct bg_classes *classes, enum bg_family family,
			      const bg_intervals *ranges, const bg_intervals *exceptions,
			      struct bg_error *err);
