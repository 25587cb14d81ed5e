/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `doctor` joins what the daemon's program finds in the kernel with what a running daemon says. */

#include "cli/api.h"
#include "cli/render.h"

static bool is_found(const json_t *findings, const char *attention)
{
	json_t *each;
	size_t i;

	json_array_foreach(findings, i, each) {
		bg_autojson json_t *whole = json_sprintf("%s: %s", bg_json_string(each, "subject"),
							 bg_json_string(each, "text"));

		if (whole && !strcmp(json_string_value(whole), attention))
			return true;
	}
	return false;
}

static void add_attention(json_t *findings, const json_t *status)
{
	json_t *attention = json_object_get(status, "attention"), *text;
	size_t i;

	json_array_foreach(attention, i, text)
		if (!is_found(findings, json_string_value(text)))
			json_array_append_new(findings,
					      json_pack("{sssssO}", "subject", "daemon", "level",
							"problem", "text", text));
	if (attention && !i)
		json_array_append_new(
			findings, json_pack("{ssssss}", "subject", "daemon", "level", "ok", "text",
					    "it is running, and nothing needs attention"));
}

static void print_finding(const json_t *finding)
{
	printf("%-8s %s: %s\n", bg_json_string(finding, "level"),
	       bg_json_string(finding, "subject"), bg_json_string(finding, "text"));
	if (json_object_get(finding, "advice"))
		printf("%-8s -> %s\n", "", bg_json_string(finding, "advice"));
}

static int doctor(struct bg_call *call, struct bg_error *err)
{
	bg_api_scoped struct bg_api_call status = {
		.method = "GET", .path = "/v1/status", .impatient = true};
	bg_autojson json_t *result = NULL;
	bool is_running = !bg_api_send(&status, err), ok = true;
	int rc =
		bg_run_daemon_program("--doctor", is_running ? "running" : "stopped", &result, err);
	json_t *findings = json_object_get(result, "findings"), *each;
	size_t i;

	if (rc)
		return rc;
	add_attention(findings, status.result);
	json_array_foreach(findings, i, each) {
		ok &= strcmp(bg_json_string(each, "level"), "problem") != 0;
		if (!call->json)
			print_finding(each);
	}
	json_object_set_new(result, "ok", json_boolean(ok));
	if (call->json)
		bg_print_json(result);
	return ok ? 0 : BG_EXIT_UNHEALTHY;
}

const struct bg_command bg_doctor_commands[] = {
	{.name = "doctor",
	 .operands = "",
	 .summary = "check the kernel, the links and what else is on them",
	 .run = doctor},
	{0},
};
