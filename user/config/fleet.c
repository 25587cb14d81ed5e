/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The checks of the [fleet] section as a whole. */

#include <limits.h>

#include "base/span.h"
#include "config/sections.h"

static int check_names(const struct bg_fleet_settings *settings, struct bg_error *err)
{
	struct bg_span host = bg_span_of(settings->host);

	if (!settings->name)
		return bg_fail(err, -EINVAL, "it needs a 'name'");
	if (bg_check_label("'name'", settings->name, err) ||
	    bg_check_label("'host'", settings->host, err))
		return -EINVAL;
	/* Both become parts of NATS subjects. */
	if (strchr(settings->name, '.'))
		return bg_fail(err, -EINVAL, "'name' may not hold a dot");
	if (strstr(settings->host, "..") || bg_span_take_last(&host, '.'))
		return bg_fail(err, -EINVAL, "'host' may not end with a dot, or hold two in a row");
	return 0;
}

static int check_each(const bg_strings *values, const char *key,
		      int (*check)(const char *text, struct bg_error *err), struct bg_error *err)
{
	if (!values->count)
		return bg_fail(err, -EINVAL, "it needs at least one '%s'", key);
	for (size_t i = 0; i < values->count; i++)
		if (check(values->items[i], err))
			return bg_fail_in(err, -EINVAL, "'%s' number %zu", key, i + 1);
	return 0;
}

static int check_credentials(const struct bg_fleet_settings *settings, struct bg_error *err)
{
	if (!settings->user != !settings->password_file)
		return bg_fail(err, -EINVAL, "'user' and 'password_file' go together");
	if (settings->certificate_key && !settings->certificate)
		return bg_fail(err, -EINVAL, "'certificate_key' needs a 'certificate'");
	if (settings->user || settings->credentials || settings->certificate || settings->insecure)
		return 0;
	return bg_fail(
		err, -EINVAL,
		"it needs 'credentials', 'user' and 'password_file', or 'certificate'; 'insecure = yes' goes without these and without TLS");
}

int bg_fleet_complete_settings(struct bg_fleet_settings *settings, const char *config_path,
			       struct bg_error *err)
{
	char **const files[] = {&settings->signing_key, &settings->ca,
				&settings->credentials, &settings->password_file,
				&settings->certificate, &settings->certificate_key};
	char own[HOST_NAME_MAX + 1] = "";

	for (size_t i = 0; i < bg_count_of(files); i++)
		if (!bg_resolve_path(files[i], 0, config_path))
			return bg_fail_memory(err);
	gethostname(own, sizeof(own) - 1);
	if (!settings->host && !(settings->host = strdup(own)))
		return bg_fail_memory(err);
	return check_names(settings, err) ?: check_each(&settings->server, "server", bg_server_check, err) ?: check_each(&settings->trust, "trust", bg_public_key_check, err) ?: check_credentials(settings, err);
}
