/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* `status` is one JSON object that every part adds to. Metrics are rendered from it. */

#include "base/json.h"
#include "datapath/tables/control.h"
#include "filter/gate.h"

/* Something that an operator should look at. */
void bg_status_attention(json_t *status, const char *format, ...) bg_printf(2, 3);

struct bg_filter_report {
	/* "ipv4", "bans", "set:NAME". */
	const char *name;
	uint64_t bits, keys, hashes;
	double target_rate;
	struct bg_gate_health health;
	/* Since this filter was built. The observed rate is FP / (FP + TN). */
	struct bg_gate_counts counts;
};

/* Adds it to "filters", and so to the bloomgate_filter metrics. */
void bg_status_add_filter(json_t *status, const struct bg_filter_report *filter);

double bg_observed_rate(struct bg_gate_counts counts);
/* Whether enough lookups say that the rate is far above the prediction. */
bool bg_rate_has_drifted(struct bg_gate_counts counts, double predicted_rate);

json_t *bg_traffic_json(struct bg_traffic traffic);
