/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Prometheus' text format. Samples may be added in any order. */

#include "base/array.h"
#include "base/json.h"

enum bg_metric_type { BG_GAUGE, BG_COUNTER };

/* Its address is its identity, so make it static. The name gets "bloomgate_" in front. */
struct bg_metric {
	const char *name;
	enum bg_metric_type type;
	const char *help;
};

/* A metric whose value is a member of a JSON object. A table of them ends with {0}. */
struct bg_metric_member {
	const char *key;
	struct bg_metric metric;
};

struct bg_metric_family {
	const struct bg_metric *metric;
	struct bg_buffer samples;
};

/* Zero is empty. */
struct bg_metrics {
	bg_array(struct bg_metric_family) families;
};

/* Appends the text, and frees the samples. */
void bg_metrics_finish(struct bg_metrics *metrics, struct bg_buffer *out);

/* `labels` are pairs of name and value, ended by NULL. */
void bg_metrics_add(struct bg_metrics *metrics, const struct bg_metric *metric, double value,
		    const char *const labels[]);
/* Skips members that the object lacks. */
void bg_metrics_add_members(struct bg_metrics *metrics, const struct bg_metric_member *members,
			    const json_t *object, const char *const labels[]);

#define bg_measure(metrics, metric, value, ...) \
	bg_metrics_add(metrics, metric, value, (const char *const[]){"", ##__VA_ARGS__, NULL} + 1)
#define bg_measure_members(metrics, members, object, ...) \
	bg_metrics_add_members(metrics, members, object,  \
			       (const char *const[]){"", ##__VA_ARGS__, NULL} + 1)
