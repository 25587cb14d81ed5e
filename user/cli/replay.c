/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `replay` asks the daemon which maps to read, and becomes the program that does the work. */

#include "base/paths.h"
#include "cli/api.h"

static int replay(struct bg_call *call, struct bg_error *err)
{
	bg_api_scoped struct bg_api_call plan = {.method = "GET", .path = "/replay"};
	struct bg_path program = bg_program_path("bloomgate-replay");
	bg_autobuffer struct bg_buffer text = {0};
	int rc = bg_api_send(&plan, err);

	if (rc)
		return rc;
	json_object_set_new(plan.result, "json", json_boolean(call->json));
	bg_json_append(&text, plan.result);
	execl(program.text, program.text, bg_buffer_string(&text), call->operands[0], NULL);
	return bg_fail_errno(err, "cannot run %s", program.text);
}

const struct bg_command bg_replay_commands[] = {
	{.name = "replay",
	 .operands = "FILE|-",
	 .summary = "show what the rules would do to a packet capture",
	 .least = 1,
	 .most = 1,
	 .run = replay},
	{0},
};
