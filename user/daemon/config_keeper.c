/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/config_keeper.h"

#include "base/log.h"
#include "base/paths.h"
#include "config/config.h"
#include "config/salvage.h"
#include "daemon/core/state.h"
#include "daemon/core/troubles.h"
#include "daemon/enforce/hooks.h"
#include "host/links.h"

/* {"format": N, "path": the file or absent, "settings": as in config.h, "partial": bool} */
#define RECORD "configuration"

enum { RECORD_FORMAT = 1 };

static const char salvaged[] =
	"running on the readable part of the configuration, without its fleet, and with declared lists as they were";

static const char *asked_path;
static struct bg_error mistake, public_mistake;
static bool is_stored;

int bg_config_load(struct bg_daemon *daemon, const char *path, struct bg_error *err)
{
	int rc = bg_config_read_and_locate(&daemon->config, path, &public_mistake, &mistake);

	daemon->config_path = asked_path = path;
	*err = mistake;
	return bg_state_exists() ? 0 : rc;
}

void bg_config_keep(struct bg_daemon *daemon)
{
	bg_autojson json_t *record = NULL, *stored = NULL;
	struct bg_error ignored;

	if (is_stored)
		return;
	record = json_pack("{si ss* sO sb}", "format", RECORD_FORMAT, "path", daemon->config_path,
			   "settings", daemon->config, "partial", daemon->config_is_partial);
	bg_catalog_get(daemon->catalog, "daemon", RECORD, &stored, &ignored);
	/* bg_state_watch() reports a disk that cannot be written. */
	is_stored =
		record && (json_equal(record, stored) ||
			   !bg_catalog_put(daemon->catalog, "daemon", RECORD, record, &ignored));
}

static bool is_filtering(uint64_t instance)
{
	bg_autoarray bg_links links = {0};
	struct bg_error ignored;

	bg_host_links(&links, &ignored);
	bg_array_each(link, &links) {
		struct bg_hooks hooks = bg_hooks_find(instance, link->index);

		if (bg_hooks_exist(&hooks))
			return true;
	}
	return false;
}

/* More people can read the status than the file. */
static void report_mistake(const char *consequence)
{
	bg_log("%s", mistake.message);
	bg_trouble_set(BG_TROUBLE_CONFIG, "%s: %s", consequence, public_mistake.message);
}

static int restore(struct bg_daemon *daemon, const json_t *record, struct bg_error *err)
{
	const char *path = json_string_value(json_object_get(record, "path"));
	/* Settings that are newer than the record get their defaults. */
	int rc = bg_config_read(&daemon->config, "/dev/null", err);

	if (rc)
		return rc;
	/* The relative paths of its lists start there. */
	daemon->config_path = path ? strdup(path) : NULL;
	is_stored = true;
	if ((path && !daemon->config_path) ||
	    json_object_update_recursive(daemon->config, json_object_get(record, "settings")))
		return bg_fail_memory(err);
	report_mistake("running on the last good configuration");
	return 0;
}

static int salvage(struct bg_daemon *daemon, struct bg_error *err)
{
	daemon->config_is_partial = true;
	report_mistake(salvaged);
	return bg_config_salvage(&daemon->config,
				 asked_path ?: bg_path(BG_PLACE_CONFIG, "bloomgate.conf").text,
				 err);
}

int bg_config_recover(struct bg_daemon *daemon, struct bg_error *err)
{
	bg_autojson json_t *record = NULL;

	if (daemon->config)
		return 0;
	if (bg_catalog_get(daemon->catalog, "daemon", RECORD, &record, err))
		bg_log("%s", err->message);
	if (bg_json_integer(record, "format") > RECORD_FORMAT)
		bg_log("the stored configuration has format %lld, which needs a later bloomgate",
		       bg_json_integer(record, "format"));
	if (bg_json_integer(record, "format") == RECORD_FORMAT && !bg_json_bool(record, "partial"))
		return restore(daemon, record, err);
	/* The kernel then has the only whole copy of what is attached and protected. */
	if (!bg_json_bool(record, "partial") && is_filtering(daemon->instance))
		return bg_fail(err, -EINVAL, "%s. What the kernel enforces is untouched",
			       mistake.message);
	return salvage(daemon, err);
}

void bg_config_reload(struct bg_daemon *daemon)
{
	json_t *config;

	bg_trouble_clear(BG_TROUBLE_CONFIG);
	if (bg_config_read_and_locate(&config, asked_path, &public_mistake, &mistake)) {
		report_mistake(daemon->config_is_partial ? salvaged
							 : "keeping the old configuration");
		return;
	}
	json_decref(daemon->config);
	daemon->config = config;
	daemon->config_path = asked_path;
	daemon->config_is_partial = is_stored = false;
	bg_config_keep(daemon);
	bg_modules_call(reload, daemon);
	bg_log("configuration reloaded");
}
