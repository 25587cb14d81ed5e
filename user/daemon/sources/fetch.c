/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/sources/fetch.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/span.h"
#include "daemon/core/work.h"
#include "daemon/sources/source.h"
#include "daemon/sources/subscriptions.h"

/* A reading stops counting against the limit after a while, so stuck ones hold up no others. */
enum { BUSY_MAX = 8, BUSY_MS = 1000, HEADER_BYTES_MAX = 8192 };

static TAILQ_HEAD(, bg_fetch) readings = TAILQ_HEAD_INITIALIZER(readings);

/* A 304 helps only if the rules that it stands for are in force, or held off on purpose. */
static bool may_ask_conditionally(const struct bg_fetch *reading)
{
	const struct bg_list *list = bg_version_find(&reading->daemon->live.version, reading->name);
	const char *digest = bg_json_string(reading->source, "digest");

	return list && list->segment && bg_segment_is_intact(list->segment) &&
	       !strcmp(list->segment->digest.hex, list->digest.hex) &&
	       (!strcmp(digest, list->digest.hex) || json_object_get(reading->held, digest));
}

struct bg_fetch *bg_fetch_queue(struct bg_daemon *daemon, const char *name, json_t *source,
				json_t *held)
{
	struct bg_fetch *reading = malloc(sizeof(*reading));

	if (!reading) {
		json_decref(source);
		json_decref(held);
		return NULL;
	}
	*reading = (struct bg_fetch){daemon, .source = source, .held = held, .segment_fd = -1};
	bg_copy_string(reading->name, name);
	reading->is_declared = bg_source_declaration(daemon, name);
	reading->feed = (struct bg_feed){
		.label = *bg_json_string(source, "path") ? bg_json_string(source, "path")
							 : reading->name,
		.url = bg_json_string(source, "url"),
		.fd = -1,
		.format = bg_json_string(source, "format"),
		.column = bg_json_string(source, "column"),
		.header = bg_json_string(source, "header"),
		.proxy = bg_json_string(source, "proxy"),
		.cancel_fd = eventfd(0, EFD_CLOEXEC),
	};
	if (may_ask_conditionally(reading)) {
		reading->feed.etag = bg_json_string(source, "etag");
		reading->feed.last_modified = bg_json_string(source, "last_modified");
	}
	bg_fetches_supersede(name);
	TAILQ_INSERT_TAIL(&readings, reading, link);
	return reading;
}

void bg_fetch_free(struct bg_fetch *reading)
{
	TAILQ_REMOVE(&readings, reading, link);
	bg_staged_discard(&reading->incoming);
	bg_close(&reading->segment_fd);
	bg_close(&reading->feed.cancel_fd);
	bg_buffer_free(&reading->header);
	json_decref(reading->source);
	json_decref(reading->held);
	json_decref(reading->report);
	free(reading);
}

static int open_file(struct bg_feed *feed, struct bg_error *err)
{
	struct stat status;

	feed->fd = open(feed->label, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (feed->fd < 0 || fstat(feed->fd, &status))
		return bg_fail_errno(err, "cannot open %s", feed->label);
	return S_ISREG(status.st_mode) ? 0 : bg_fail(err, -EINVAL, "%s is not a file", feed->label);
}

/* "@FILE" is read each time, so a new token needs no reload. */
static int load_header(struct bg_fetch *reading, struct bg_error *err)
{
	struct bg_span line;
	int rc;

	if (*reading->feed.header != '@')
		return 0;
	rc = bg_read_file(reading->feed.header + 1, &reading->header, HEADER_BYTES_MAX, err);
	line = bg_span_trim(bg_span_of(bg_buffer_string(&reading->header)));
	if (!rc)
		reading->header.data[line.end - reading->header.data] = '\0';
	reading->feed.header = line.at;
	return rc;
}

static int read_source(struct bg_fetch *reading, struct bg_error *err)
{
	struct bg_segment *segment;
	int rc = *reading->feed.url ? load_header(reading, err) : open_file(&reading->feed, err);

	if (!rc && (reading->segment_fd = bg_staged_create(&reading->incoming, err)) < 0)
		rc = reading->segment_fd;
	rc = rc ?: bg_feed_read(&reading->feed, reading->segment_fd, &reading->report, err);
	bg_close(&reading->feed.fd);
	if (rc || !json_object_size(reading->held) || bg_json_bool(reading->report, "not_modified"))
		return rc;
	rc = bg_staged_open(&reading->incoming, NULL, &segment, err);
	if (!rc) {
		reading->digest = segment->digest;
		bg_segment_close(segment);
	}
	return rc;
}

static void run(void *context)
{
	struct bg_fetch *reading = context;

	reading->rc = read_source(reading, &reading->err);
}

static void finish(void *context)
{
	struct bg_fetch *reading = context;

	reading->is_over = true;
	reading->done(reading);
	bg_fetches_advance();
}

/* One that cannot get a thread stays in the queue. */
void bg_fetches_advance(void)
{
	int64_t now = bg_boot_ms();
	struct bg_fetch *reading;
	struct bg_error ignored;
	size_t busy = 0;

	TAILQ_FOREACH(reading, &readings, link) {
		if (!reading->started_at && busy < BUSY_MAX &&
		    !bg_work_start(reading->daemon->loop, run, finish, reading, &ignored))
			reading->started_at = now;
		busy += !reading->is_over && now - reading->started_at < BUSY_MS;
	}
}

bool bg_fetches_include(const char *name)
{
	const struct bg_fetch *reading;

	TAILQ_FOREACH(reading, &readings, link)
		if (!strcmp(reading->name, name))
			return true;
	return false;
}

void bg_fetches_supersede(const char *name)
{
	struct bg_fetch *reading;

	TAILQ_FOREACH(reading, &readings, link)
		if (!strcmp(reading->name, name)) {
			reading->is_superseded = true;
			eventfd_write(reading->feed.cancel_fd, 1);
		}
}

void bg_fetches_supersede_declared(void)
{
	const struct bg_fetch *reading;

	TAILQ_FOREACH(reading, &readings, link)
		if (reading->is_declared)
			bg_fetches_supersede(reading->name);
}

static bool is_held(const struct bg_fetch *reading)
{
	return json_object_get(reading->held, bg_json_bool(reading->report, "not_modified")
						      ? bg_json_string(reading->source, "digest")
						      : reading->digest.hex);
}

bool bg_fetch_brings_rules(const struct bg_fetch *reading)
{
	return !reading->is_superseded && !reading->rc && !is_held(reading) &&
	       !bg_json_bool(reading->report, "not_modified");
}

/* The reader puts the list's name in front of a download's failure, and so does all that shows it.
 */
static const char *without_label(const struct bg_fetch *reading)
{
	const char *message = reading->err.message;
	size_t length = strlen(reading->name);

	return !strncmp(message, reading->name, length) && !strncmp(message + length, ": ", 2)
		       ? message + length + 2
		       : message;
}

void bg_fetch_record_result(struct bg_fetch *reading)
{
	json_t *source = reading->source;
	struct bg_error err;

	if (reading->rc) {
		const char *cause = without_label(reading);

		if (strcmp(bg_json_string(source, "error"), cause) != 0)
			bg_log("list %s stays as it was: %s", reading->name, cause);
		bg_source_note_failure(source, cause,
				       bg_json_integer(reading->report, "retry_after"),
				       bg_source_declaration(reading->daemon, reading->name));
	} else {
		bg_source_note_success(source, is_held(reading) ? "held" : "unchanged");
	}
	if (!reading->rc && *reading->digest.hex) {
		bg_source_keep_validators(source, reading->report);
		json_object_set_new(source, "digest", json_string(reading->digest.hex));
	}
	if (bg_catalog_put(reading->daemon->catalog, BG_SOURCES, reading->name, source, &err))
		bg_log("%s", err.message);
	bg_subscriptions_set_due(reading->name, source);
}
