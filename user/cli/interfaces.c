/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `attach` and `detach`. */

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"
#include "cli/api.h"
#include "cli/render.h"

static struct bg_quoted packets(const json_t *interface, const char *verdict)
{
	return bg_format_count(
		bg_json_integer(json_object_get(json_object_get(interface, "ingress"), verdict),
				"packets") +
		bg_json_integer(json_object_get(json_object_get(interface, "egress"), verdict),
				"packets"));
}

void bg_print_interfaces(const json_t *interfaces, size_t most)
{
	size_t count = json_array_size(interfaces);
	struct bg_text_table table = {0};

	bg_text_table_row(&table, "INTERFACE\tMODE\tPASSED\tDROPPED\tFLAGGED\tWHY THIS MODE");
	for (size_t i = 0; i < count && i < most; i++) {
		const json_t *each = json_array_get(interfaces, i);

		bg_text_table_row(&table, "%s\t%s\t%s\t%s\t%s\t%s%s", bg_json_string(each, "name"),
				  bg_json_string(each, "mode"), packets(each, "pass").text,
				  packets(each, "drop").text, packets(each, "flag").text,
				  bg_json_string(each, "reason"),
				  bg_json_bool(each, "dispatcher") ? "; through the dispatcher"
								   : "");
	}
	bg_text_table_print(&table);
	if (count > most)
		printf("and %zu more: see 'bloomgate status --json'\n", count - most);
	for (size_t i = 0; i < count && i < most; i++)
		if (bg_json_bool(json_array_get(interfaces, i), "other_xdp_first"))
			printf("%s: another XDP program runs first, and what it forwards itself is not filtered.\n",
			       bg_json_string(json_array_get(interfaces, i), "name"));
	for (size_t i = 0; i < count && i < most; i++)
		if (json_object_get(json_array_get(interfaces, i), "native_cost")) {
			puts("Under a flood, 'attach --mode native' drops packets for less CPU, at the cost shown.");
			break;
		}
}

static void print_attached(const json_t *result)
{
	json_t *each;
	size_t i;

	json_array_foreach(json_object_get(result, "interfaces"), i, each) {
		const char *name = bg_json_string(each, "name"),
			   *reason = bg_json_string(each, "reason");
		const char *mode = bg_json_string(each, "mode");

		if (strcmp(mode, "none") != 0)
			printf("%s: attached in %s mode (%s)\n", name, mode, reason);
		else if (!json_object_get(each, "problem"))
			bg_log("%s: nothing is filtered: %s", name, reason);
		if (json_object_get(each, "problem"))
			bg_log("%s: %s", name, bg_json_string(each, "problem"));
	}
}

static int attach(struct bg_call *call, struct bg_error *err)
{
	bg_call_note_ssh(call);
	return bg_api_print(call, "PUT", "/v1/interfaces/*", call->operands[0], print_attached,
			    err);
}

int bg_run_daemon_program(const char *option, const char *value, json_t **result,
			  struct bg_error *err)
{
	struct bg_path program = bg_program_path("bloomgated");
	char *const arguments[] = {program.text, (char *)option, (char *)value, NULL};
	bg_autobuffer struct bg_buffer output = {0};
	posix_spawn_file_actions_t actions;
	int ends[2], status = 0, rc;
	pid_t child;

	if (pipe2(ends, O_CLOEXEC))
		return bg_fail_errno(err, "cannot make a pipe");
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
	errno = posix_spawn(&child, program.text, &actions, NULL, arguments, environ);
	rc = errno ? bg_fail_errno(err, "cannot run bloomgated") : 0;
	posix_spawn_file_actions_destroy(&actions);
	close(ends[1]);
	if (!rc) {
		rc = bg_read_all(ends[0], &output, 1 << 20, "bloomgated's answer", err);
		waitpid(child, &status, 0);
	}
	close(ends[0]);
	*result = json_loads(bg_buffer_string(&output), 0, NULL);
	return rc ?: status ? BG_EXIT_ERROR : 0;
}

static int detach(struct bg_call *call, struct bg_error *err)
{
	const char *name = call->count ? call->operands[0] : NULL;
	bg_api_scoped struct bg_api_call request = {
		"DELETE", name ? "/v1/interfaces/*" : "/v1/interfaces", name, .impatient = true};
	json_t *each;
	size_t i;
	int rc;

	if (!name == !bg_json_bool(call->options, "all") || (name && !*name))
		return bg_fail(err, -EINVAL, "usage: bloomgate detach IFACE|--all");
	rc = bg_api_send(&request, err);
	/* A daemon that is dying still takes the connection, and then drops it. */
	if (rc == -ECONNREFUSED || rc == -EPIPE)
		rc = bg_run_daemon_program("--detach", name ?: "*", &request.result, err);
	if (rc)
		return rc;
	if (call->json) {
		bg_print_json(request.result);
		return 0;
	}
	json_array_foreach(json_object_get(request.result, "detached"), i, each)
		printf("%s: detached\n", json_string_value(each));
	if (!i)
		puts("nothing was attached");
	return 0;
}

const struct bg_command bg_interface_commands[] = {
	{"attach", "IFACE", "filter an interface, or a pattern such as 'ppp*'", 1, 1, "mode force",
	 attach},
	{"detach", "IFACE|--all", "stop filtering it; works with the daemon down", 0, 1, "all",
	 detach},
	{0},
};
