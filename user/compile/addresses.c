/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "compile/addresses.h"

#include "base/scope.h"
#include "filter/hash.h"

int bg_compile_addresses(struct bg_builder *builder, const struct bg_compile_input *input,
			 struct bg_classes *classes, enum bg_family family, struct bg_error *err)
{
	bg_autofree bg_intervals *exceptions = calloc(input->list_count + 1, sizeof(*exceptions));
	bg_autoarray bg_intervals ranges = {0};
	int rc = 0;

	if (!exceptions)
		return bg_fail_memory(err);
	for (size_t i = 0; !rc && i < input->list_count; i++)
		rc = bg_intervals_of_exceptions(&exceptions[i], &input->lists[i], family, err);
	if (!rc)
		rc = bg_intervals_of_lists(&ranges, input, classes, exceptions, family, err);
	if (!rc)
		rc = bg_compile_tree(builder, family, &ranges, err);
	if (!rc)
		rc = bg_compile_host_addresses(builder, input, classes, family, &ranges, exceptions,
					       err);
	for (size_t i = 0; i < input->list_count; i++)
		free(exceptions[i].items);
	if (!rc && family == BG_FAMILIES - 1)
		bg_builder_image(builder)->address_digest =
			XXH3_64bits(builder->bytes, builder->size);
	return rc;
}
