/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/core/metrics.h"
#include "base/array.h"

static struct bg_buffer *samples_of(struct bg_metrics *metrics, const struct bg_metric *metric)
{
	bg_array_each(family, &metrics->families)
		if (family->metric == metric)
			return &family->samples;
	if (!bg_array_push(&metrics->families, (struct bg_metric_family){metric}))
		return NULL;
	return &metrics->families.items[metrics->families.count - 1].samples;
}

static void append_label_value(struct bg_buffer *out, const char *value)
{
	for (; *value; value++) {
		if (*value < ' ' || *value > '~')
			bg_buffer_printf(out, "\\\\x%02x", (unsigned char)*value);
		else if (*value == '"' || *value == '\\')
			bg_buffer_append(out, (char[]){'\\', *value}, 2);
		else
			bg_buffer_append(out, value, 1);
	}
}

void bg_metrics_add(struct bg_metrics *metrics, const struct bg_metric *metric, double value,
		    const char *const labels[])
{
	struct bg_buffer *out = samples_of(metrics, metric);

	if (!out)
		return;
	bg_buffer_puts(out, "bloomgate_");
	bg_buffer_puts(out, metric->name);
	for (size_t i = 0; labels[i]; i += 2) {
		bg_buffer_puts(out, i ? "," : "{");
		bg_buffer_puts(out, labels[i]);
		bg_buffer_puts(out, "=\"");
		append_label_value(out, labels[i + 1]);
		bg_buffer_puts(out, labels[i + 2] ? "\"" : "\"}");
	}
	if (value == (long long)value)
		bg_buffer_printf(out, " %lld\n", (long long)value);
	else
		bg_buffer_printf(out, " %.14g\n", value);
}

void bg_metrics_add_members(struct bg_metrics *metrics, const struct bg_metric_member *members,
			    const json_t *object, const char *const labels[])
{
	for (; members->key; members++) {
		const json_t *value = json_object_get(object, members->key);

		if (json_is_number(value) || json_is_boolean(value))
			bg_metrics_add(metrics, &members->metric,
				       json_number_value(value) + json_is_true(value), labels);
	}
}

void bg_metrics_finish(struct bg_metrics *metrics, struct bg_buffer *out)
{
	bg_array_each(family, &metrics->families) {
		const struct bg_metric *metric = family->metric;

		bg_buffer_printf(out, "# HELP bloomgate_%s %s\n# TYPE bloomgate_%s %s\n",
				 metric->name, metric->help, metric->name,
				 metric->type == BG_COUNTER ? "counter" : "gauge");
		bg_buffer_append(out, family->samples.data, family->samples.length);
		out->failed |= family->samples.failed;
		bg_buffer_free(&family->samples);
	}
	free(metrics->families.items);
}
