/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The [fleet] section, and the option `fleet` of requests. */

#include <limits.h>

#include "daemon/fleet/node.h"
#include "fleet/servers.h"

enum { HEARTBEAT_MS = 10000 };

static bool has(const json_t *settings, const char *key)
{
	return json_object_get(settings, key);
}

static int check_names(json_t *settings, struct bg_error *err)
{
	const char *name = bg_json_string(settings, "name"), *host;
	struct bg_span whole;
	char own[HOST_NAME_MAX + 1] = "";

	gethostname(own, sizeof(own) - 1);
	if (!has(settings, "host"))
		json_object_set_new(settings, "host", bg_json_text(own));
	host = bg_json_string(settings, "host");
	whole = bg_span_of(host);
	if (bg_check_label("'name'", name, err) || bg_check_label("'host'", host, err))
		return -EINVAL;
	/* Both become parts of NATS subjects. */
	if (strchr(name, '.'))
		return bg_fail(err, -EINVAL, "'name' may not hold a dot");
	if (strstr(host, "..") || bg_span_take_last(&whole, '.'))
		return bg_fail(err, -EINVAL, "'host' may not end with a dot, or hold two in a row");
	return 0;
}

static int check_key(const char *text, struct bg_error *err)
{
	return bg_public_key_parse(&(struct bg_public_key){0}, text, err);
}

static int check_each(const json_t *settings, const char *key,
		      int (*check)(const char *text, struct bg_error *err), struct bg_error *err)
{
	const json_t *values = json_object_get(settings, key);

	if (!json_array_size(values))
		return bg_fail(err, -EINVAL, "it needs at least one '%s'", key);
	for (size_t i = 0; i < json_array_size(values); i++)
		if (check(json_string_value(json_array_get(values, i)), err))
			return bg_fail_in(err, -EINVAL, "'%s' number %zu", key, i + 1);
	return 0;
}

static int check_credentials(const json_t *settings, struct bg_error *err)
{
	if (has(settings, "user") != has(settings, "password_file"))
		return bg_fail(err, -EINVAL, "'user' and 'password_file' go together");
	if (has(settings, "certificate_key") && !has(settings, "certificate"))
		return bg_fail(err, -EINVAL, "'certificate_key' needs a 'certificate'");
	if (has(settings, "user") || has(settings, "credentials") || has(settings, "certificate") ||
	    bg_json_bool(settings, "insecure"))
		return 0;
	return bg_fail(
		err, -EINVAL,
		"it needs 'credentials', 'user' and 'password_file', or 'certificate'; 'insecure = yes' goes without these and without TLS");
}

static void resolve_paths(json_t *settings, const char *config_path)
{
	static const char *const files[] = {"signing_key",   "ca",          "credentials",
					    "password_file", "certificate", "certificate_key"};
	const char *slash = strrchr(config_path, '/');

	for (size_t i = 0; slash && i < bg_count_of(files); i++)
		if (has(settings, files[i]) && *bg_json_string(settings, files[i]) != '/')
			json_object_set_new(settings, files[i],
					    json_sprintf("%.*s/%s", (int)(slash - config_path),
							 config_path,
							 bg_json_string(settings, files[i])));
}

int bg_fleet_complete_settings(json_t *settings, const char *config_path, struct bg_error *err)
{
	int rc;

	if (!settings)
		return 0;
	resolve_paths(settings, config_path);
	if (!has(settings, "heartbeat"))
		json_object_set_new(settings, "heartbeat", json_integer(HEARTBEAT_MS));
	rc = (has(settings, "name") ? 0 : bg_fail(err, -EINVAL, "it needs a 'name'"))
		     ?: check_names(settings, err) ?: check_each(settings, "server", bg_server_check, err)
		     ?: check_each(settings, "trust", check_key, err) ?: check_credentials(settings, err);
	return rc ? bg_fail_in(err, rc, "[fleet]") : 0;
}

int bg_fleet_is_requested(const struct bg_request *request, bool *requested, struct bg_error *err)
{
	struct bg_node *member;

	return bg_option_switch(request, "fleet", requested, err)
		       ?: *requested ? bg_fleet_find_publisher(&member, err)
				     : 0;
}

int bg_fleet_claim(struct bg_change *change, const struct bg_request *request, struct bg_error *err)
{
	int rc = bg_fleet_is_requested(request, &change->for_fleet, err);

	if (rc || !change->for_fleet)
		return rc;
	if (bg_option_string(request, "confirm"))
		return bg_fail(
			err, -EINVAL,
			"--confirm does not work with --fleet: try the list on one host first, and undo it with 'bloomgate rollback --fleet'");
	bg_array_each(update, &change->updates)
		bg_fleet_name_list(update->name, request->name);
	return 0;
}
