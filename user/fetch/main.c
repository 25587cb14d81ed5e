/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/file.h"
#include "base/json.h"
#include "fetch/protocol.h"
#include "fetch/sandbox.h"
#include "rule/parse.h"
#include "store/segment.h"

static int read_lines(json_t *report, struct bg_error *err)
{
	struct bg_segment_writer *writer = bg_segment_writer_new();
	bg_autobuffer struct bg_buffer input = {0};
	int result = bg_read_all(BG_FETCH_INPUT_FD, &input, 1 << 30, "the list", err);
	struct bg_span rest = {input.data, input.data + input.length};
	int lines = 0, taken[4] = {0};
	struct bg_rule rule;

	for (; !result && !bg_span_is_empty(rest); lines++) {
		struct bg_span line = bg_span_cut(&rest, '\n');
		bool exception = bg_span_take(&line, "@@");

		if (bg_parse_entry(&rule, line, BG_PARSE_RULE))
			continue;
		rule.exception = exception;
		taken[rule.kind]++;
		result = bg_segment_writer_add(writer, &rule, err);
	}
	json_object_update_new(report,
			       json_pack("{ss si s{si si si} s[]}", "format", "plain", "lines",
					 lines, "taken", "addresses", taken[0] + taken[1],
					 "domains", taken[2], "urls", taken[3], "skipped"));
	if (!result && !(taken[0] + taken[1] + taken[2] + taken[3]))
		return bg_fail(err, -EINVAL, "the list holds no valid rule");
	return result ?: bg_segment_writer_finish(writer, BG_FETCH_SEGMENT_FD, err);
}

int main(void)
{
	bg_autojson json_t *request = json_loadfd(BG_FETCH_REQUEST_FD, 0, NULL);
	bg_autojson json_t *report = json_object();
	struct bg_error err;

	if (bg_sandbox_enter(bg_json_integer(request, "parent"), &err) || read_lines(report, &err))
		json_object_set_new(report, "error", bg_json_text(err.message));
	return json_dumpfd(report, BG_FETCH_REPORT_FD, JSON_COMPACT) ? 2 : 0;
}
