/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "compile/compile.h"

#include "compile/addresses.h"
#include "compile/names.h"

int bg_compile(struct bg_builder *builder, const struct bg_compile_input *input,
	       struct bg_error *err)
{
	uint32_t header;
	int rc = bg_builder_allocate(builder, sizeof(struct bg_image), &header, err)
			 ?: bg_compile_addresses(builder, input, BG_IPV4, err)
			 ?: bg_compile_addresses(builder, input, BG_IPV6, err)
			 ?: bg_compile_names(builder, input, err);

	if (rc)
		return rc;
	bg_builder_image(builder)->version = input->version;
	bg_builder_image(builder)->size = builder->size;
	return 0;
}
