/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/sources/source.h"

#include <libgen.h>
#include <sys/param.h>
#include <time.h>

#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"
#include "config/config.h"
#include "daemon/core/clock.h"
#include "daemon/sources/subscriptions.h"
#include "fetch/reader.h"

#define HELD "held"

enum {
	FIRST_RETRY_MS = 60 * 1000,
	LONG_RETRY_MS = 3600 * 1000,
	RETRY_AFTER_MAX_SECONDS = 24 * 3600,
	/* Retries may be this many periods apart, where a period is short. */
	BACK_OFF_PERIODS = 8,
};

static const char *const settings[] = {"url",    "path",   "every", "format",
				       "column", "header", "proxy"};

static json_t *load(struct bg_daemon *daemon, const char *section, const char *name)
{
	json_t *record = NULL;
	struct bg_error err;

	if (bg_catalog_get(daemon->catalog, section, name, &record, &err))
		bg_log("%s", err.message);
	return record ?: json_object();
}

json_t *bg_source_load(struct bg_daemon *daemon, const char *name)
{
	return load(daemon, BG_SOURCES, name);
}

json_t *bg_held_load(struct bg_daemon *daemon, const char *name)
{
	return load(daemon, HELD, name);
}

int bg_held_save(struct bg_daemon *daemon, const char *name, const json_t *held,
		 struct bg_error *err)
{
	return bg_catalog_put(daemon->catalog, HELD, name, json_object_size(held) ? held : NULL,
			      err);
}

bool bg_source_is_readable(const json_t *source)
{
	return json_object_get(source, "url") || json_object_get(source, "path");
}

json_t *bg_source_declaration(const struct bg_daemon *daemon, const char *name)
{
	return json_object_get(bg_config_section(daemon->config, "list"), name);
}

/* A relative path starts at the configuration file. */
static json_t *resolve_path(const struct bg_daemon *daemon, const char *prefix, const char *path)
{
	struct bg_path config = bg_path(BG_PLACE_CONFIG, "bloomgate.conf");

	if (*path == '/')
		return json_sprintf("%s%s", prefix, path);
	if (daemon->config_path)
		bg_copy_string(config.text, daemon->config_path);
	return json_sprintf("%s%s/%s", prefix, dirname(config.text), path);
}

static json_t *declared_settings(const struct bg_daemon *daemon, json_t *declaration)
{
	const char *place = bg_json_string(declaration, "source");
	const char *header = bg_json_string(declaration, "header");
	json_t *source = json_object();

	for (size_t i = 0; i < bg_count_of(settings); i++)
		if (json_object_get(declaration, settings[i]))
			json_object_set(source, settings[i],
					json_object_get(declaration, settings[i]));
	if (bg_feed_is_url(place))
		json_object_set_new(source, "url", json_string(place));
	else
		json_object_set_new(source, "path", resolve_path(daemon, "", place));
	if (*header == '@')
		json_object_set_new(source, "header", resolve_path(daemon, "@", header + 1));
	return source;
}

json_t *bg_source_current(struct bg_daemon *daemon, const char *name, bool *is_new)
{
	json_t *declaration = bg_source_declaration(daemon, name);
	bg_autojson json_t *stored = bg_source_load(daemon, name), *declared = NULL;

	*is_new = false;
	if (!declaration)
		return bg_move(&stored);
	declared = declared_settings(daemon, declaration);
	for (size_t i = 0; i < bg_count_of(settings); i++) {
		const json_t *was = json_object_get(stored, settings[i]);
		const json_t *is = json_object_get(declared, settings[i]);

		*is_new |= was != is && !json_equal(was, is);
	}
	if (!*is_new)
		return bg_move(&stored);
	if (json_object_get(stored, "fresh_at"))
		json_object_set(declared, "fresh_at", json_object_get(stored, "fresh_at"));
	return bg_move(&declared);
}

/* So that hosts which started together do not all ask a publisher at once. */
static int64_t with_jitter(int64_t delay, int least_percent, int most_percent)
{
	uint32_t draw;

	bg_random_bytes(&draw, sizeof(draw));
	return delay * (10 * least_percent + draw % (10 * (most_percent - least_percent))) / 1000;
}

static void set_due(json_t *source, int64_t delay)
{
	json_object_set_new(source, "due", json_integer(delay ? bg_steady_ms() + delay : 0));
}

void bg_source_note_success(json_t *source, const char *result)
{
	json_object_set_new(source, "result", json_string(result));
	json_object_set_new(source, "fresh_at", json_integer(time(NULL)));
	json_object_del(source, "error");
	json_object_del(source, "failures");
	set_due(source, with_jitter(bg_json_integer(source, "every"), 100, 105));
}

void bg_source_note_failure(json_t *source, const char *error, int64_t retry_after_seconds,
			    bool retry_unscheduled)
{
	int64_t every = bg_json_integer(source, "every"), period = every ?: LONG_RETRY_MS;
	int64_t failures = bg_json_integer(source, "failures");
	int64_t longest = MAX(period, MIN(BACK_OFF_PERIODS * period, LONG_RETRY_MS));
	int64_t delay = with_jitter(MIN(MIN(period, FIRST_RETRY_MS) << MIN(failures, 30), longest),
				    75, 125);

	json_object_set_new(source, "result", json_string("failed"));
	json_object_set_new(source, "error", bg_json_text(error));
	json_object_set_new(source, "failures", json_integer(failures + 1));
	delay = MAX(delay, MIN(MAX(retry_after_seconds, 0), RETRY_AFTER_MAX_SECONDS) * 1000);
	set_due(source, every || retry_unscheduled ? delay : 0);
}

static json_t *without_secrets(const char *url)
{
	const char *host = (strstr(url, "://") ?: url) + (strstr(url, "://") ? 3 : 0);
	size_t scheme_length = host - url;
	const char *at = memrchr(host, '@', strcspn(host, "/?#"));
	bg_autobuffer struct bg_buffer shown = {0};

	host = at ? at + 1 : host;
	bg_buffer_append(&shown, url, scheme_length);
	bg_buffer_append(&shown, host, strcspn(host, "?#"));
	return bg_json_text(bg_buffer_string(&shown));
}

json_t *bg_source_describe(const json_t *source)
{
	int64_t fresh_at = bg_json_integer(source, "fresh_at"),
		due = bg_json_integer(source, "due");
	const char *url = bg_json_string(source, "url"), *path = bg_json_string(source, "path");

	return json_pack(
		"{so* so* so* so* so* ss sb sI sO*}", "source",
		*url    ? without_secrets(url)
		: *path ? bg_json_text(path)
			: NULL,
		"every_seconds",
		bg_json_integer(source, "every") ? json_real(bg_json_number(source, "every") / 1000)
						 : NULL,
		"next_update_seconds",
		due ? json_integer(MAX(due - bg_steady_ms(), 0) / 1000) : NULL, "fresh_at",
		fresh_at ? json_integer(fresh_at) : NULL, "age_seconds",
		fresh_at ? json_integer(MAX(time(NULL) - fresh_at, 0)) : NULL, "last_result",
		bg_json_string(source, "result"), "last_update_ok",
		!json_object_get(source, "error"), "failures", bg_json_integer(source, "failures"),
		"last_error", json_object_get(source, "error"));
}

void bg_source_keep_validators(json_t *source, const json_t *report)
{
	json_object_set_new(source, "etag", json_string(bg_json_string(report, "etag")));
	json_object_set_new(source, "last_modified",
			    json_string(bg_json_string(report, "last_modified")));
}
