/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "bench/support/address_traffic.h"

#include <err.h>

struct address_traffic address_traffic_make(enum bg_rule_kind family, enum bg_hook hook,
					    size_t count)
{
	static const char payload[18];
	const char *host = family == BG_RULE_IPV4 ? BENCH_HOST4 : BENCH_HOST6;
	const struct frame *frame =
		frame_of(host, host, .payload = payload, .payload_length = sizeof(payload));
	uint32_t size = family == BG_RULE_IPV4 ? 4 : 16;
	/* Both headers end with the source and the destination. */
	uint32_t offset = frame->transport - (hook == BG_HOOK_TC_EGRESS ? size : 2 * size);
	char *keys = calloc(count, size);

	if (!keys)
		errx(1, "out of memory");
	return (struct address_traffic){{frame, {{offset, size}}, keys, count}, family, keys};
}

void address_traffic_set(struct address_traffic *traffic, size_t index, bg_u128 address)
{
	address_to_bytes(traffic->family, address,
			 traffic->keys + index * traffic->traffic.spans[0].length);
}

void address_traffic_free(struct address_traffic *traffic)
{
	free(traffic->keys);
}

struct bg_segment *segment_of_list(const struct address_list *list, size_t part, size_t parts)
{
	struct bg_segment_writer *writer = bg_segment_writer_new();
	struct bg_rule rule = {.kind = list->family};
	struct bg_error error;

	for (size_t i = part; i < list->rules.count; i += parts) {
		rule.range = list->rules.items[i];
		if (bg_segment_writer_add(writer, &rule, &error))
			errx(1, "%s", error.message);
	}
	return segment_of_writer(writer);
}
