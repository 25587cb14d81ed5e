/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/core/status.h"

#include <stdarg.h>

#include "base/clock.h"
#include "daemon/core/metrics.h"
#include "daemon/core/troubles.h"
#include "daemon/enforce/links.h"
#include "http/http.h"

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

json_t *bg_status(struct bg_daemon *daemon)
{
	const struct bg_ruleset *live = &daemon->live;
	json_t *status = json_pack("{sssIsIsfsIsfs[]s[]}", "release", BG_VERSION, "version",
				   (json_int_t)live->version.number, "created_at",
				   (json_int_t)live->version.created_at, "build_seconds",
				   live->build_seconds, "image_bytes", (json_int_t)live->image.size,
				   "fill_alarm", live->fill_alarm, "attention", "filters");

	bg_troubles_describe(status);
	bg_modules_call(describe, daemon, status);
	return status;
}

static int get_status(struct bg_request *request, bg_unused struct bg_error *err)
{
	return bg_reply_json(request, bg_status(request->daemon));
}

static bool filters_any_link(void)
{
	bg_array_each(attachment, bg_links_attachments())
		if (attachment->ingress || attachment->egress)
			return true;
	return false;
}

/* Why no rule has any effect now. It is cheap enough to ask after every ban. */
static int get_warnings(struct bg_request *request, bg_unused struct bg_error *err)
{
	int64_t pause_ms = (int64_t)bg_daemon_control(request->daemon)->paused_until - bg_boot_ms();
	json_t *warnings = json_array();

	if (!filters_any_link())
		json_array_append_new(
			warnings,
			json_string("no interface is being filtered: see 'bloomgate attach'"));
	if (pause_ms > 0)
		json_array_append_new(
			warnings,
			json_sprintf(
				"paused: nothing is dropped for another %s, or until 'bloomgate resume'",
				bg_format_duration((pause_ms + 999) / 1000 * 1000).text));
	return bg_reply_json(request, json_pack("{so}", "warnings", warnings));
}

static int get_health(struct bg_request *request, bg_unused struct bg_error *err)
{
	struct bg_buffer body = {0};

	bg_buffer_puts(&body, "ok\n");
	return bg_reply_buffer(request, BG_TEXT_TYPE, &body);
}

static void measure(bg_unused struct bg_daemon *daemon, const json_t *status,
		    struct bg_metrics *metrics)
{
	static const struct bg_metric_member overall[] = {
		{"version", {"version", BG_GAUGE, "The number of the version in force."}},
		{"created_at",
		 {"version_timestamp_seconds", BG_GAUGE, "When that version was made."}},
		{"build_seconds",
		 {"build_duration_seconds", BG_GAUGE, "Time taken to build the image in force."}},
		{"image_bytes", {"image_bytes", BG_GAUGE, "Kernel memory held by the image."}},
		{"fill_alarm",
		 {"filter_fill_alarm_ratio", BG_GAUGE,
		  "The fill ratio above which a filter grows."}},
		{0},
	};
	static const struct bg_metric_member per_filter[] = {
		{"fill_ratio",
		 {"filter_fill_ratio", BG_GAUGE, "The share of the filter's bits that are set."}},
		{"bits", {"filter_bitset_size", BG_GAUGE, "Bits in the filter."}},
		{"keys", {"filter_keys", BG_GAUGE, "Keys in the filter."}},
		{"hashes", {"filter_hashes", BG_GAUGE, "Bits tested for each key."}},
		{"target_rate",
		 {"filter_target_false_positive_rate", BG_GAUGE,
		  "The rate that the filter is sized for."}},
		{"predicted_rate",
		 {"filter_predicted_false_positive_rate", BG_GAUGE,
		  "The rate to expect from the bits as they are."}},
		{"observed_rate",
		 {"filter_observed_false_positive_rate", BG_GAUGE,
		  "FP/(FP+TN) since the filter was built."}},
		{"negatives",
		 {"filter_true_negatives_total", BG_COUNTER,
		  "Lookups that the filter answered alone."}},
		{"false_positives",
		 {"filter_false_positives_total", BG_COUNTER,
		  "Maybes that the exact lookup refuted."}},
		{"hits",
		 {"filter_hits_total", BG_COUNTER, "Maybes that the exact lookup confirmed."}},
		{0},
	};
	static const struct bg_metric release = {"build_info", BG_GAUGE,
						 "The release of the daemon."};
	static const struct bg_metric attention = {"attention_items", BG_GAUGE,
						   "Things that status says need attention."};
	json_t *filter;
	size_t i;

	bg_measure(metrics, &release, 1, "release", BG_VERSION);
	bg_measure(metrics, &attention, json_array_size(json_object_get(status, "attention")));
	bg_measure_members(metrics, overall, status);
	json_array_foreach(json_object_get(status, "filters"), i, filter)
		bg_measure_members(metrics, per_filter, filter, "filter",
				   bg_json_string(filter, "name"));
}

static const struct bg_route routes[] = {
	{EVHTTP_REQ_GET, "/v1/status", BG_ACCESS_READ, get_status},
	{EVHTTP_REQ_GET, "/v1/warnings", BG_ACCESS_READ, get_warnings},
	{EVHTTP_REQ_GET, "/healthz", BG_ACCESS_PUBLIC, get_health},
	{0},
};

const struct bg_module bg_status_module = {routes, .measure = measure};
