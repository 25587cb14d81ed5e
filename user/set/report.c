/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "set/report.h"

const char *bg_set_warning(const struct bg_set_info *info)
{
	if (info->fault.message[0])
		return info->fault.message;
	if (info->options.approximate && info->options.kind != BG_FILTER_SCALABLE &&
	    info->keys > info->filter.shape.capacity)
		return "it has more keys than it was made for, so its false-positive rate is above the target";
	return NULL;
}

static json_t *report_filter(const struct bg_set_info *info)
{
	const struct bg_filter_shape *shape = &info->filter.shape;
	bool observed = !info->options.approximate &&
			(info->filter_lookups.negatives || info->filter_lookups.false_positives);

	return json_pack(
		"{sI, sI, sI, si, si, sf, sf, sf, sf, so}", "capacity", (json_int_t)shape->capacity,
		"bits", (json_int_t)shape->bits, "bytes", (json_int_t)shape->bits / 8, "hashes",
		shape->hashes, "layers", info->filter.layers, "fill_ratio", info->health.fill_ratio,
		"estimated_keys", info->health.estimated_keys, "target_rate", info->options.rate,
		"predicted_rate", info->health.predicted_rate, "observed_rate",
		observed ? json_real(bg_set_observed_rate(info->filter_lookups)) : json_null());
}

static json_t *report_snapshots(const struct bg_set_info *info)
{
	json_t *snapshots = json_array();

	for (size_t i = 0; i < info->snapshot_count; i++)
		json_array_append_new(snapshots,
				      json_pack("{sI, sI}", "number",
						(json_int_t)info->snapshots[i].number, "created_at",
						(json_int_t)info->snapshots[i].time));
	return snapshots;
}

json_t *bg_set_report(const struct bg_set_info *info)
{
	const struct bg_set_lookups *lookups = &info->lookups;
	const char *warning = bg_set_warning(info);
	const char *state = info->loaded       ? "ready"
			    : !warning         ? "loading"
			    : info->is_damaged ? "damaged"
					       : "unreadable";
	json_t *report = json_pack("{ss, ss, so*, so}", "name", info->name, "state", state,
				   "warning", warning ? bg_json_text(warning) : NULL, "snapshots",
				   report_snapshots(info));

	if (!info->loaded)
		return report;
	json_object_update_new(
		report,
		json_pack("{ss, sb, so?, sI, sI, so, s{sI, sI, sI}}", "kind",
			  bg_filter_kind_name(info->options.kind), "approximate",
			  info->options.approximate, "group",
			  info->options.group[0] ? bg_json_text(info->options.group) : NULL, "keys",
			  (json_int_t)info->keys, "rebuilds", (json_int_t)info->rebuilds, "filter",
			  report_filter(info), "lookups", "negatives",
			  (json_int_t)lookups->negatives, "false_positives",
			  (json_int_t)lookups->false_positives, "hits", (json_int_t)lookups->hits));
	return report;
}
