/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Domain and URL rules: into the image, into the overlay, and looked up as the kernel does. */

#include "compile/compile.h"
#include "datapath/tables/control.h"

int bg_compile_names(struct bg_builder *builder, const struct bg_compile_input *input,
		     struct bg_error *err);

/* For a ban or an allow of a domain or URL. */
struct bg_overlay_key bg_name_overlay_key(const __u64 secret[4], const struct bg_rule *rule);

/*
 * The winning ruling on a domain or URL, allows included. An allow in the overlay is reported only
 * where it outranks something. A table may be NULL if its hints say that it holds no names.
 */
bg_verdict bg_lookup_name(const struct bg_image *image, const struct bg_control *control,
			  union bg_overlay_line *bans, union bg_overlay_line *exemptions,
			  const struct bg_rule *key);

/* The narrowest rule that gave a list's ruling. False if only the list's segment can tell. */
bool bg_find_name_rule(const struct bg_image *image, const struct bg_control *control,
		       const struct bg_rule *key, bg_verdict ruling, struct bg_rule *rule);
