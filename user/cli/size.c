/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* `size`, which needs no daemon. */

#include "cli/command.h"
#include "cli/render.h"
#include "set/options.h"

static json_t *plan(enum bg_filter_kind kind, const struct bg_set_options *wanted)
{
	struct bg_filter_options options = {
		.kind = kind, .keys = wanted->keys, .rate = wanted->rate};
	struct bg_filter_shape shape;

	if (bg_filter_plan(&options, &shape))
		return NULL;
	return json_pack("{sssIsfsiso*sIsf}", "kind", bg_filter_kind_name(kind), "bits",
			 (json_int_t)shape.bits, "bits_per_key", (double)shape.bits / wanted->keys,
			 "hashes", shape.hashes, "fingerprint_bits",
			 shape.fingerprint_bits ? json_integer(shape.fingerprint_bits) : NULL,
			 "bytes", (json_int_t)shape.bits / 8, "expected_rate", shape.expected_rate);
}

static void print_plans(const json_t *plans)
{
	struct bg_text_table table = {0};
	json_t *row;
	size_t i;

	bg_text_table_row(&table, "KIND\tBITS\tBITS/KEY\tHASHES\tMEMORY\tEXPECTED RATE");
	json_array_foreach(plans, i, row)
		bg_text_table_row(
			&table, "%s\t%s\t%.1f\t%lld\t%s\t%.3g%%", bg_json_string(row, "kind"),
			bg_format_count(bg_json_integer(row, "bits")).text,
			bg_json_number(row, "bits_per_key"), bg_json_integer(row, "hashes"),
			bg_format_bytes(bg_json_number(row, "bytes")).text,
			100 * bg_json_number(row, "expected_rate"));
	bg_text_table_print(&table);
}

static int size(struct bg_call *call, struct bg_error *err)
{
	struct bg_set_options options = {.rate = BG_SET_DEFAULT_RATE};
	int rc = bg_set_options_update(&options, call->options, err);
	bg_autojson json_t *result = json_pack("{sIsfs[]}", "keys", (json_int_t)options.keys,
					       "rate", options.rate, "kinds");
	json_t *plans = json_object_get(result, "kinds");

	if (rc)
		return rc;
	if (!options.keys)
		return bg_fail(err, -EINVAL,
			       "usage: bloomgate size --keys N [--rate P] [--kind K]");
	for (enum bg_filter_kind kind = 0; kind < BG_FILTER_KINDS; kind++)
		if (kind == options.kind || !json_object_get(call->options, "kind"))
			json_array_append_new(plans, plan(kind, &options));
	call->json ? bg_print_json(result) : print_plans(plans);
	return 0;
}

const struct bg_command bg_size_commands[] = {
	{.name = "size",
	 .operands = "--keys N --rate P",
	 .summary = "the memory that each kind of filter would take",
	 .options = "keys rate kind",
	 .run = size},
	{0},
};
