/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/core/status.h"

#include "base/text.h"
#include <stdarg.h>

enum { DRIFT_FACTOR = 4, DRIFT_SAMPLE = 2000, DRIFT_FALSE_POSITIVES = 100 };

void bg_status_attention(json_t *status, const char *format, ...)
{
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	json_array_append_new(json_object_get(status, "attention"), bg_json_text(text));
}

double bg_observed_rate(struct bg_gate_counts counts)
{
	return counts.false_positives ? (double)counts.false_positives /
						(counts.false_positives + counts.negatives)
				      : 0;
}

bool bg_rate_has_drifted(struct bg_gate_counts counts, double predicted_rate)
{
	return counts.false_positives + counts.negatives >= DRIFT_SAMPLE &&
	       counts.false_positives >= DRIFT_FALSE_POSITIVES &&
	       bg_observed_rate(counts) > DRIFT_FACTOR * predicted_rate;
}

void bg_status_add_filter(json_t *status, const struct bg_filter_report *filter)
{
	json_array_append_new(json_object_get(status, "filters"),
			      json_pack("{sssIsIsIsfsfsfsfsIsIsI}", "name", filter->name, "bits",
					(json_int_t)filter->bits, "keys", (json_int_t)filter->keys,
					"hashes", (json_int_t)filter->hashes, "fill_ratio",
					filter->health.fill_ratio, "target_rate",
					filter->target_rate, "predicted_rate",
					filter->health.predicted_rate, "observed_rate",
					bg_observed_rate(filter->counts), "negatives",
					(json_int_t)filter->counts.negatives, "false_positives",
					(json_int_t)filter->counts.false_positives, "hits",
					(json_int_t)filter->counts.hits));
}

json_t *bg_traffic_json(struct bg_traffic traffic)
{
	return json_pack("{sIsI}", "packets", (json_int_t)traffic.packets, "bytes",
			 (json_int_t)traffic.bytes);
}
