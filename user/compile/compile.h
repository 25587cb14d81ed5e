/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Segments to image. The same input gives the same bytes, which is what `verify` relies on. */

#include "compile/builder.h"
#include "compile/safety.h"
#include "store/version.h"

struct bg_compile_list {
	const struct bg_segment *segment;
	bg_verdict ruling;
	/* Applies to addresses only. */
	enum bg_direction direction;
	/* Whether the list loses what compile/safety.h describes. */
	bool guarded;
};

struct bg_compile_input {
	const struct bg_compile_list *lists;
	size_t list_count;
	struct bg_subnets subnets;
	uint64_t version;
	uint64_t seed;
	/* As in struct bg_control. */
	__u64 secret[4];
	/* A gate's target false-positive rate, and the fill ratio above which it doubles. */
	double target_rate, fill_alarm;
};

/* Leaves the image in `builder`, which starts zeroed and is freed by the caller. */
int bg_compile(struct bg_builder *builder, const struct bg_compile_input *input,
	       struct bg_error *err);
