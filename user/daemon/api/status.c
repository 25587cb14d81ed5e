/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `status`, the metrics, and the health check. */

#include "daemon/api/api.h"
#include "daemon/enforce/links_report.h"
#include "daemon/enforce/pause.h"

static json_t *describe_all(const struct bg_api *api)
{
	const struct bg_ruleset *ruleset = &api->active->ruleset;
	json_t *status =
		json_pack("{ss sI sI sf sI sf s[] s[]}", "release", BG_VERSION, "version",
			  (json_int_t)ruleset->version.number, "created_at",
			  (json_int_t)ruleset->version.created_at, "build_seconds",
			  ruleset->build_seconds, "image_bytes", (json_int_t)ruleset->image.size,
			  "fill_alarm", ruleset->fill_alarm, "attention", "filters");

	bg_troubles_describe(&api->core->troubles, status);
	bg_api_note_left_out(api, json_object_get(status, "attention"));
	bg_notify(api->core, describe, status);
	return status;
}

static int reply_status(struct bg_request *request, bg_unused struct bg_error *err)
{
	json_t *status = describe_all(bg_api_of(request));

	bg_api_reveal_sources(request, json_object_get(status, "lists"));
	bg_api_reveal_sources(request, json_object_get(status, "lists_not_loaded"));
	return bg_reply_json(request, status);
}

/* Nothing announces a program that takes the head of a tcx chain. */
static int get_status(struct bg_request *request, struct bg_error *err)
{
	return bg_handle_after_links(request, BG_CHECK_TCX, reply_status, err);
}

/* Why a change has no effect, or will not last. It is cheap enough to ask after every ban. */
static int get_warnings(struct bg_request *request, bg_unused struct bg_error *err)
{
	const struct bg_api *api = bg_api_of(request);
	const char *unstored = api->core->troubles.standing[BG_TROUBLE_UNSTORED];
	int64_t paused_seconds = bg_pause_seconds_left(api->pause);
	json_t *warnings = json_array();

	if (!bg_links_filter_any(api->attacher))
		json_array_append_new(
			warnings,
			json_string("no interface is being filtered: see 'bloomgate attach'"));
	if (paused_seconds)
		json_array_append_new(
			warnings,
			json_sprintf(
				"paused: nothing is dropped for another %s, or until 'bloomgate resume'",
				bg_format_duration(1000 * paused_seconds).text));
	bg_api_note_left_out(api, warnings);
	if (*unstored)
		json_array_append_new(warnings, bg_json_text(unstored));
	return bg_reply_json(request, json_pack("{so}", "warnings", warnings));
}

static int get_health(struct bg_request *request, bg_unused struct bg_error *err)
{
	struct bg_buffer body = {0};

	bg_buffer_puts(&body, "ok\n");
	return bg_reply_buffer(request, BG_TEXT_TYPE, &body);
}

static void measure_overall(const json_t *status, struct bg_metrics *metrics)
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

static int get_metrics(struct bg_request *request, bg_unused struct bg_error *err)
{
	const struct bg_api *api = bg_api_of(request);
	bg_autojson json_t *status = describe_all(api);
	struct bg_metrics metrics = {0};
	struct bg_buffer out = {0};

	bg_notify(api->core, measure, status, &metrics);
	measure_overall(status, &metrics);
	bg_metrics_finish(&metrics, &out);
	return bg_reply_buffer(request, "text/plain; version=0.0.4; charset=utf-8", &out);
}

const struct bg_route bg_status_routes[] = {
	{EVHTTP_REQ_GET, "/v1/status", BG_ACCESS_READ, get_status},
	{EVHTTP_REQ_GET, "/v1/warnings", BG_ACCESS_READ, get_warnings},
	{EVHTTP_REQ_GET, "/healthz", BG_ACCESS_PUBLIC, get_health},
	{EVHTTP_REQ_GET, "/metrics", BG_ACCESS_PUBLIC, get_metrics},
	{0},
};
