/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "config/config.h"

#include <event2/util.h>
#include <net/if.h>
#include <netinet/in.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/span.h"
#include "daemon/fleet/fleet.h"
#include "fetch/reader.h"
#include "rule/scan.h"
#include "store/version.h"

enum { LINE_MAX_BYTES = 8190, FILE_MAX_BYTES = 4 << 20 };

enum type {
	TEXT,
	SWITCH,
	NUMBER,
	DURATION,
	CHOICE,
	PREFIX,
	LISTEN_ADDRESS,
	SOURCE,
	FORMAT,
	HEADER
};

const char *const bg_mode_names[] = {"auto", "native", "generic", "tc", NULL};

static const struct setting {
	const char *section, *key;
	enum type type;
	const char *fallback;
	/* For NUMBER and DURATION. */
	double least, most;
	const char *const *choices;
	bool repeats, required;
} settings[] = {
	{"daemon", "metrics", LISTEN_ADDRESS},
	{"daemon", "history", NUMBER, "20", 2, 1000},
	{"filter", "target_rate", NUMBER, "0.01", 0.00001, 0.5},
	{"filter", "fill_alarm", NUMBER, "0.7", 0.01, 1},
	{"events", "log", SWITCH, "no"},
	{"events", "log_rate", NUMBER, "20", 1, 10000},
	{"protect", "address", PREFIX, .repeats = true},
	{"names", "exempt_client", PREFIX, .repeats = true},
	{"quic", "when_down", CHOICE, "drop",
	 .choices = (const char *const[]){"drop", "pass", NULL}},
	{"interface", "mode", CHOICE, .choices = bg_mode_names},
	{"list", "source", SOURCE, .required = true},
	{"list", "action", CHOICE, .choices = bg_action_names + BG_FLAG},
	{"list", "direction", CHOICE, .choices = bg_direction_names},
	{"list", "silent", SWITCH},
	{"list", "as_is", SWITCH},
	{"list", "every", DURATION, .least = 1000},
	{"list", "format", FORMAT},
	{"list", "column", TEXT},
	{"list", "header", HEADER},
	{"list", "proxy", TEXT},
	{"fleet", "name", TEXT},
	{"fleet", "host", TEXT},
	{"fleet", "server", TEXT, .repeats = true},
	{"fleet", "trust", TEXT, .repeats = true},
	{"fleet", "signing_key", TEXT},
	{"fleet", "ca", TEXT},
	{"fleet", "credentials", TEXT},
	{"fleet", "user", TEXT},
	{"fleet", "password_file", TEXT},
	{"fleet", "certificate", TEXT},
	{"fleet", "certificate_key", TEXT},
	{"fleet", "insecure", SWITCH},
	{"fleet", "replicas", NUMBER, .least = 1, .most = 5},
	{"fleet", "heartbeat", DURATION, .least = 1000},
	{"fleet", "host_metrics", SWITCH},
};

struct reader {
	json_t *config, *values;
	char section[32];
	struct bg_error *err;
};

int bg_parse_choice(const char *const names[], const char *text, int *index, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer all = {0};

	*index = bg_name_index(names, text);
	if (*index >= 0)
		return 0;
	for (size_t i = 0; names[i]; i++)
		bg_buffer_printf(&all, "%s%s", !i ? "" : names[i + 1] ? ", " : " or ", names[i]);
	return bg_fail(err, -EINVAL, "'%s' is not %s", bg_quote_string(text).text,
		       bg_buffer_string(&all));
}

int bg_parse_switch(const char *text, bool *on, struct bg_error *err)
{
	static const char *const names[] = {"no", "yes", "false", "true", "off",
					    "on", "0",   "1",     NULL};
	int index = bg_name_index(names, text);

	*on = index % 2;
	return index < 0
		       ? bg_fail(err, -EINVAL, "'%s' is not yes or no", bg_quote_string(text).text)
		       : 0;
}

int bg_check_interface_pattern(const char *pattern, struct bg_error *err)
{
	size_t length = 0;

	while (pattern[length] > ' ' && pattern[length] <= '~' && pattern[length] != '/')
		length++;
	if (length && !pattern[length] && length < (strpbrk(pattern, "*?[") ? 64 : IF_NAMESIZE))
		return 0;
	return bg_fail(
		err, -EINVAL,
		"'%s' is not an interface name of up to 15 characters, or a pattern such as 'ppp*'",
		bg_quote_string(pattern).text);
}

int bg_check_listen_address(const char *text, struct bg_error *err)
{
	struct sockaddr_in6 address = {0};

	if (!strcmp(text, "off") || (!evutil_parse_sockaddr_port(text, (struct sockaddr *)&address,
								 &(int){sizeof(address)}) &&
				     address.sin6_port))
		return 0;
	return bg_fail(err, -EINVAL,
		       "'%s' is not 'off' or an address and port such as 127.0.0.1:9827",
		       bg_quote_string(text).text);
}

static int parse_number(const struct setting *setting, const char *text, json_t **value,
			struct bg_error *err)
{
	char *end;
	double number = strtod(text, &end);

	if (end != text && *end == '%') {
		number /= 100;
		end++;
	}
	if (end == text || *end || !(number >= setting->least && number <= setting->most))
		return bg_fail(err, -EINVAL, "'%s' is not a number from %g to %g",
			       bg_quote_string(text).text, setting->least, setting->most);
	*value = json_real(number);
	return 0;
}

static int check_prefix(const char *text, struct bg_error *err)
{
	struct bg_rule rule;
	int rc = bg_rule_parse(&rule, text, strlen(text), err);

	if (!rc &&
	    (!bg_rule_is_address(&rule) || bg_range_prefix_length(rule.kind, rule.range) < 0))
		rc = bg_fail(err, -EINVAL, "not an address or prefix");
	return rc ? bg_fail_in(err, rc, "'%s'", bg_quote_string(text).text) : 0;
}

static int check_source(const char *text, struct bg_error *err)
{
	if (*text && (!strstr(text, "://") || bg_feed_is_url(text)))
		return 0;
	return bg_fail(err, -EINVAL, "it is neither a file nor an http:// or https:// URL");
}

static int parse_value(const struct setting *setting, const char *text, json_t **value,
		       struct bg_error *err)
{
	int64_t milliseconds = 0;
	bool on = false;
	int rc = 0, choice;

	switch (setting->type) {
	case NUMBER:
		return parse_number(setting, text, value, err);
	case SWITCH:
		rc = bg_parse_switch(text, &on, err);
		*value = json_boolean(on);
		return rc;
	case DURATION:
		rc = bg_parse_duration(text, &milliseconds, err);
		if (!rc && milliseconds < setting->least)
			rc = bg_fail(err, -EINVAL, "it must be at least %s",
				     bg_format_duration(setting->least).text);
		*value = json_integer(milliseconds);
		return rc;
	case CHOICE:
		rc = bg_parse_choice(setting->choices, text, &choice, err);
		break;
	case PREFIX:
		rc = check_prefix(text, err);
		break;
	case LISTEN_ADDRESS:
		rc = bg_check_listen_address(text, err);
		break;
	case SOURCE:
		rc = check_source(text, err);
		break;
	case FORMAT:
		rc = bg_format_named(&(const struct bg_format *){NULL}, text, err);
		break;
	case HEADER:
		rc = *text == '@' ? 0 : bg_feed_check_header(text, err);
		break;
	case TEXT:
		break;
	}
	*value = json_string(text);
	return rc ?: *value ? 0 : bg_fail(err, -EINVAL, "it is not UTF-8 text");
}

static const struct setting *find_setting(const char *section, const char *key)
{
	for (size_t i = 0; i < bg_count_of(settings); i++)
		if (!strcasecmp(settings[i].section, section) &&
		    (!key || !strcasecmp(settings[i].key, key)))
			return &settings[i];
	return NULL;
}

static json_t *child(json_t *parent, const char *key, json_t *(*make)(void))
{
	if (!json_object_get(parent, key))
		json_object_set_new(parent, key, make());
	return json_object_get(parent, key);
}

static int store(json_t *values, const struct setting *setting, const char *text,
		 struct bg_error *err)
{
	bg_autojson json_t *value = NULL;
	int rc = parse_value(setting, text, &value, err);

	if (rc)
		return rc;
	if (setting->repeats)
		rc = json_array_append(child(values, setting->key, json_array), value);
	else if (json_object_get(values, setting->key))
		return bg_fail(err, -EINVAL, "it is set twice");
	else
		rc = json_object_set(values, setting->key, value);
	return rc ? bg_fail_memory(err) : 0;
}

/* A repeating setting may also list its values on one line. */
static int take_setting(struct reader *reader, const char *key, struct bg_span value)
{
	const struct setting *setting = find_setting(reader->section, key);
	bg_autofree char *text = strndup(value.at, bg_span_length(value));
	char *rest = text;
	int rc = 0;

	if (!text)
		return bg_fail_memory(reader->err);
	if (!reader->values)
		return bg_fail(reader->err, -EINVAL, "it comes before any [section]");
	if (!setting)
		return bg_fail(reader->err, -EINVAL, "[%s] has no such setting", reader->section);
	if (!setting->repeats)
		return store(reader->values, setting, text, reader->err);
	for (const char *item; !rc && (item = strsep(&rest, ", \t"));)
		rc = *item ? store(reader->values, setting, item, reader->err) : 0;
	return rc;
}

static int open_section(struct reader *reader, struct bg_span header)
{
	struct bg_span kind = bg_span_word(&header), label = bg_span_unquote(header);
	struct bg_quoted name = bg_quote(label.at, bg_span_length(label));
	const struct setting *setting =
		find_setting(bg_quote(kind.at, bg_span_length(kind)).text, NULL);
	int rc = 0;

	if (!setting)
		return bg_fail(reader->err, -EINVAL, "there is no section [%s]",
			       bg_quote(kind.at, bg_span_length(kind)).text);
	bg_copy_string(reader->section, setting->section);
	reader->values = child(reader->config, setting->section, json_object);
	if (!strcmp(setting->section, "list"))
		rc = bg_check_label("a list's name", name.text, reader->err);
	else if (!strcmp(setting->section, "interface"))
		rc = bg_check_interface_pattern(name.text, reader->err);
	else
		return *name.text ? bg_fail(reader->err, -EINVAL, "[%s] takes no name",
					    setting->section)
				  : 0;
	if (!rc && json_object_get(reader->values, name.text))
		rc = bg_fail(reader->err, -EINVAL, "[%s %s] is declared twice", setting->section,
			     name.text);
	reader->values = child(reader->values, name.text, json_object);
	return rc;
}

static struct bg_span without_comment(struct bg_span line)
{
	for (const char *at = line.at; at < line.end; at++)
		if ((*at == '#' || *at == ';') && (at == line.at || bg_is_space(at[-1])))
			return (struct bg_span){line.at, at};
	return line;
}

static int read_setting(struct reader *reader, struct bg_span line)
{
	struct bg_span name = {line.at, line.at};
	struct bg_quoted key;
	int rc;

	while (name.end < line.end && *name.end != '=' && *name.end != ':')
		name.end++;
	if (name.end == line.end)
		return bg_fail(reader->err, -EINVAL, "expected 'key = value' or a [section]");
	line.at = name.end + 1;
	name = bg_span_trim(name);
	key = bg_quote(name.at, bg_span_length(name));
	rc = take_setting(reader, key.text, bg_span_unquote(bg_span_trim(line)));
	return rc ? bg_fail_in(reader->err, rc, "%s", key.text) : 0;
}

static int read_line(struct reader *reader, struct bg_span line)
{
	if (bg_span_length(line) > LINE_MAX_BYTES)
		return bg_fail(reader->err, -EINVAL, "the line is longer than %d bytes",
			       LINE_MAX_BYTES);
	if (bg_span_find(line, '\0'))
		return bg_fail(reader->err, -EINVAL, "it holds a NUL byte: save the file as UTF-8");
	if (bg_span_take(&line, "[")) {
		line.end = memrchr(line.at, ']', bg_span_length(line));
		return line.end ? open_section(reader, bg_span_trim(line))
				: bg_fail(reader->err, -EINVAL, "a section header ends with ']'");
	}
	line = without_comment(line);
	return bg_span_is_empty(line) ? 0 : read_setting(reader, line);
}

static int complete(json_t *config, struct bg_error *err)
{
	for (const struct setting *setting = settings; setting < settings + bg_count_of(settings);
	     setting++) {
		json_t *section = bg_config_section(config, setting->section), *values;
		const char *name;
		int rc;

		if (setting->fallback && !json_object_get(section, setting->key) &&
		    (rc = store(child(config, setting->section, json_object), setting,
				setting->fallback, err)))
			return rc;
		json_object_foreach(setting->required ? section : NULL, name, values)
			if (json_is_object(values) && !json_object_get(values, setting->key))
				return bg_fail(err, -EINVAL, "[%s %s] needs a '%s'",
					       setting->section, name, setting->key);
	}
	return 0;
}

int bg_config_read_and_locate(json_t **config, const char *path, struct bg_error *public,
			      struct bg_error *err)
{
	struct bg_path usual = bg_path(BG_PLACE_CONFIG, "bloomgate.conf");
	bg_autobuffer struct bg_buffer text = {0};
	bg_autojson json_t *read = json_object();
	int rc = bg_read_file(path ?: usual.text, &text, FILE_MAX_BYTES, err);
	const char *start = bg_buffer_string(&text);
	struct bg_span rest = {start, start + text.length};
	struct reader reader = {.config = read, .err = err};

	if (rc && (path || rc != -ENOENT))
		return bg_fail(public, rc, "%s", err->message);
	path = path ?: usual.text;
	bg_span_take(&rest, "\xef\xbb\xbf");
	for (int line = 1; !bg_span_is_empty(rest); line++)
		if ((rc = read_line(&reader, bg_span_trim(bg_span_cut(&rest, '\n'))))) {
			bg_error_set(public, "%s:%d has a mistake, which the log names", path,
				     line);
			return bg_fail_in(err, rc, "%s:%d", path, line);
		}
	rc = complete(read, err)
		     ?: bg_fleet_complete_settings(bg_config_section(read, "fleet"), path, err);
	if (rc) {
		bg_error_set(public, "%s has a mistake, which the log names", path);
		return bg_fail_in(err, rc, "%s", path);
	}
	*config = bg_move(&read);
	return 0;
}

int bg_config_read(json_t **config, const char *path, struct bg_error *err)
{
	return bg_config_read_and_locate(config, path, &(struct bg_error){0}, err);
}
