/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <getopt.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/render.h"

static const struct bg_command *const tables[] = {
	bg_status_commands, bg_doctor_commands,  bg_interface_commands, bg_push_commands,
	bg_list_commands,   bg_version_commands, bg_ban_commands,       bg_check_commands,
	bg_watch_commands,  bg_squid_commands,   bg_replay_commands,    bg_size_commands,
	bg_set_commands,    bg_set_key_commands, bg_fleet_commands,
};

static const struct known_option {
	const char *name, *value, *help;
} known_options[] = {
	{"action", "drop|flag|allow", "what the list does; drop for a new list"},
	{"all", NULL, "all of them"},
	{"approximate", NULL, "keep no keys, and answer maybe or no"},
	{"as-is", NULL, "keep private blocks, connected subnets and over-broad rules"},
	{"no-as-is", NULL, "leave them out again"},
	{"check", NULL, "exit with 1 if anything needs attention"},
	{"column", "NAME|N", "the CSV column that holds the rules"},
	{"confirm", "TIME", "roll back unless 'bloomgate confirm' follows in time"},
	{"direction", "both|from|to",
	 "stop conversations that a listed address starts, or is sent"},
	{"dry-run", NULL, "show what would change, and change nothing"},
	{"every", "TIME|off", "download the URL again this often"},
	{"fail-open", NULL, "let requests pass while the daemon cannot be asked"},
	{"fleet", NULL, "do it on every host of the fleet"},
	{"force", NULL, "go ahead where a safety check would refuse"},
	{"format", "FORMAT", "the list's syntax, if it is in doubt"},
	{"group", "GROUP", "let this group use and change the set"},
	{"header", "'NAME: VALUE'|@FILE", "send this secret header with the download"},
	{"keys", "N", "size the filter for this many keys, such as 20M"},
	{"kind", "KIND", "bloom, blocked, counting, scalable or cuckoo"},
	{"list", "NAME", "only this list"},
	{"mode", "auto|native|generic|tc", "how to filter incoming packets"},
	{"new", NULL, "show each address, name or URL only the first time"},
	{"owner", "NAME", "who holds it; a key stays while any owner does"},
	{"print-new", NULL, "print only the keys that were absent"},
	{"proxy", "URL", "download through this proxy"},
	{"rate", "P", "the filter's false-positive rate; 0.01 by default"},
	{"silent", NULL, "drop names without a reset or an NXDOMAIN"},
	{"no-silent", NULL, "refuse them at once again"},
	{"ttl", "TIME", "end by itself after, say, 10m or 7d"},
	{"version", "N", "go back to this version"},
	{"json", NULL, "print the result as JSON"},
	{"help", NULL, "show this help"},
};

static bool takes(const struct bg_command *command, const char *option)
{
	return bg_words_include(command->options ?: "", option) ||
	       bg_words_include("json help", option);
}

static void print_overview(void)
{
	puts("usage: bloomgate [COMMAND] [OPTION]...\n");
	for (size_t i = 0; i < bg_count_of(tables); i++)
		for (const struct bg_command *command = tables[i]; command->name; command++)
			printf("  %s %-*s %s\n", command->name, 28 - (int)strlen(command->name),
			       command->operands, command->summary);
	puts("\n'bloomgate COMMAND --help' lists its options. --json works with all of them.");
}

static void print_help(const struct bg_command *command)
{
	printf("usage: bloomgate %s [OPTION]... %s\n%s\n\n", command->name, command->operands,
	       command->summary);
	for (const struct known_option *option = known_options;
	     option < known_options + bg_count_of(known_options); option++)
		if (takes(command, option->name))
			printf("  --%s %-*s %s\n", option->name, 28 - (int)strlen(option->name),
			       option->value ?: "", option->help);
}

static const struct bg_command *find_command(char **words, int count, int *used)
{
	char pair[64];

	snprintf(pair, sizeof(pair), "%.20s %.20s", words[0], count > 1 ? words[1] : "");
	for (*used = 2; *used; --*used)
		for (size_t i = 0; i < bg_count_of(tables); i++)
			for (const struct bg_command *command = tables[i]; command->name; command++)
				if (!strcmp(command->name, *used == 2 ? pair : words[0]))
					return command;
	return NULL;
}

static int store_option(json_t *options, const char *name, const char *value, struct bg_error *err)
{
	bool negated = !strncmp(name, "no-", 3);
	char key[32];

	bg_copy_string(key, name + (negated ? 3 : 0));
	for (char *dash = key; (dash = strchr(dash, '-'));)
		*dash = '_';
	if (json_object_set_new(options, key, value ? json_string(value) : json_boolean(!negated)))
		return bg_fail(err, -EINVAL, "--%s: the value is not UTF-8 text", name);
	return 0;
}

static bool has_only_options(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (*argv[i] != '-')
			return false;
	return true;
}

/* Options may stand anywhere, so which ones the command takes is checked once it is known. */
static int read_options(int argc, char **argv, json_t *options, json_t *given, struct bg_error *err)
{
	struct option table[bg_count_of(known_options) + 1] = {0};
	/* With no command, --version asks for the program's version and takes no value. */
	bool bare = has_only_options(argc, argv);
	int found, index;

	for (size_t i = 0; i < bg_count_of(known_options); i++) {
		const struct known_option *known = &known_options[i];

		table[i] = (struct option){
			.name = known->name,
			.has_arg = known->value && !(bare && !strcmp(known->name, "version")),
			.val = 256 + i,
		};
	}
	while ((found = getopt_long(argc, argv, ":hV", table, &index)) != -1) {
		const char *name = found == 'h'   ? "help"
				   : found == 'V' ? "version"
				   : found >= 256 ? table[index].name
						  : NULL;

		if (found == 'V' && !bare)
			return bg_fail(err, -EINVAL,
				       "-V prints the program's version, and takes no command");
		if (found == ':')
			return bg_fail(err, -EINVAL, "%s needs a value", argv[optind - 1]);
		if (!name && optopt && optopt < 256)
			return bg_fail(
				err, -EINVAL,
				"there is no option -%c; put '--' before a key that starts with '-'",
				optopt);
		if (!name)
			return bg_fail(
				err, -EINVAL, "there is no option %s: see 'bloomgate --help'",
				bg_quote(argv[optind - 1], strcspn(argv[optind - 1], "=")).text);
		if (store_option(options, name, optarg, err))
			return -EINVAL;
		json_object_set_new(given, name, json_true());
	}
	return 0;
}

static int run(int argc, char **argv, json_t *given, struct bg_error *err)
{
	bg_autojson json_t *options = json_object();
	int rc = read_options(argc, argv, options, given, err), used = 0;
	bool help = bg_json_bool(options, "help");
	struct bg_call call = {
		.operands = argv + optind,
		.count = argc - optind,
		.options = options,
		.json = bg_json_bool(options, "json"),
	};
	const struct bg_command *command;
	const char *name;
	json_t *value;

	if (rc)
		return rc;
	if (call.count && !strcmp(call.operands[0], "help")) {
		help = true;
		call.operands++;
		call.count--;
	}
	if (!call.count && bg_json_bool(options, "version") &&
	    json_object_size(options) == 1u + call.json) {
		puts("bloomgate " BG_VERSION);
		return 0;
	}
	command = call.count ? find_command(call.operands, call.count, &used)
		  : help     ? NULL
			     : bg_status_commands;
	if (help) {
		command ? print_help(command) : print_overview();
		return 0;
	}
	if (!command)
		return bg_fail(err, -EINVAL, "there is no command '%s': see 'bloomgate --help'",
			       call.operands[0]);
	json_object_foreach(given, name, value)
		if (!takes(command, name))
			return bg_fail(err, -EINVAL,
				       "%s has no option --%s: see 'bloomgate %s --help'",
				       command->name, name, command->name);
	call.operands += used;
	call.count -= used;
	if (call.count < command->least || call.count > command->most)
		return bg_fail(err, -EINVAL, "usage: bloomgate %s %s", command->name,
			       command->operands);
	json_object_del(options, "json");
	return command->run(&call, err);
}

int main(int argc, char **argv)
{
	bg_autojson json_t *given = json_object();
	struct bg_error err;
	int rc = run(argc, argv, given, &err);

	if (rc < 0 && bg_json_bool(given, "json") && !bg_result_is_printed) {
		bg_autojson json_t *failure = json_pack("{so}", "error", bg_json_text(err.message));

		bg_print_json(failure);
	}
	if ((fflush(stdout) || ferror(stdout)) && rc >= 0)
		rc = bg_fail_errno(&err, "cannot write the result");
	if (rc < 0)
		bg_log("%s", err.message);
	return rc < 0 ? BG_EXIT_ERROR : rc;
}
