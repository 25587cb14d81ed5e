/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "bench/support/address_traffic.h"

#include <err.h>

struct address_traffic address_traffic_make(enum bg_rule_kind family, enum bg_hook hook,
					    size_t count, const struct frame_spec *kind)
{
	static const char payload[18];
	struct frame_spec spec = kind ? *kind : (struct frame_spec){0};
	uint32_t size = family == BG_RULE_IPV4 ? 4 : 16, source = family == BG_RULE_IPV4 ? 12 : 8;
	char *keys = calloc(count, size);
	const struct frame *frame;

	if (!keys)
		errx(1, "out of memory");
	spec.source = spec.destination = family == BG_RULE_IPV4 ? BENCH_HOST4 : BENCH_HOST6;
	spec.payload = payload;
	spec.payload_length = sizeof(payload);
	frame = build_frame(&spec);
	source += frame->network;
	return (struct address_traffic){
		{frame, {{hook == BG_HOOK_TC_EGRESS ? source + size : source, size}}, keys, count},
		family,
		keys};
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
