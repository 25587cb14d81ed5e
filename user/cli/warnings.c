/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "cli/warnings.h"

#include "base/log.h"
#include "cli/api.h"
#include "cli/render.h"

void bg_warn_if_ineffective(json_t *result)
{
	bg_api_scoped struct bg_api_call request = {
		.method = "GET", .path = "/v1/warnings", .impatient = true};
	struct bg_error ignored;
	json_t *warnings, *each;
	size_t i;

	if (bg_json_bool(result, "dry_run") || json_object_get(result, "fleet") ||
	    bg_api_send(&request, &ignored))
		return;
	warnings = json_object_get(request.result, "warnings");
	json_array_foreach(warnings, i, each)
		bg_log("warning: %s", json_string_value(each));
	if (json_array_size(warnings))
		json_object_set(result, "warnings", warnings);
}

int bg_api_print_and_warn(struct bg_call *call, const char *method, const char *path,
			  const char *name, void (*print)(const json_t *result),
			  struct bg_error *err)
{
	bg_api_scoped struct bg_api_call request = {
		.method = method, .path = path, .name = name, .options = call->options};
	int rc = bg_api_send(&request, err);

	if (!rc)
		bg_warn_if_ineffective(request.result);
	if (call->json && request.result)
		bg_print_json(request.result);
	else if (!rc)
		print(request.result);
	return rc;
}
