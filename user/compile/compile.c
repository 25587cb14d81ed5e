/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "compile/compile.h"

#include "base/scope.h"
#include "compile/addresses.h"
#include "compile/names.h"
#include "compile/policy_table.h"

int bg_compile(struct bg_builder *builder, const struct bg_compile_input *input,
	       struct bg_error *err)
{
	bg_scoped(bg_classes_free) struct bg_classes classes = {0};
	struct bg_image *image;
	uint32_t header;
	int rc = bg_classes_start(&classes, input->list_count, err)
			 ?: bg_builder_allocate(builder, sizeof(*image), &header, err)
			 ?: bg_compile_addresses(builder, input, &classes, BG_IPV4, err)
			 ?: bg_compile_addresses(builder, input, &classes, BG_IPV6, err)
			 ?: bg_compile_names(builder, input, &classes, err)
			 ?: bg_compile_classes(builder, input, &classes, err)
			 ?: bg_policy_allocate(builder, err);

	if (rc)
		return rc;
	image = bg_builder_image(builder);
	image->size = builder->size;
	bg_policy_enforce(image,
			  bg_policy_write(image, input->lists, input->list_count, input->version));
	return 0;
}
