/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/core/clock.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "daemon/core/troubles.h"
#include "daemon/daemon.h"

enum { NOTICED_JUMP_MS = 1000 };

static int64_t ahead_of_boot, saved_ahead_of_wall;
static char boot_id[40];

int64_t bg_steady_ms(void)
{
	return bg_boot_ms() + ahead_of_boot;
}

int64_t bg_steady_to_boot(int64_t steady)
{
	return MAX(steady - ahead_of_boot, 1);
}

static int save(struct bg_daemon *daemon, struct bg_error *err)
{
	json_int_t now = bg_steady_ms(), ahead_of_wall = now - bg_wall_ms();
	bg_autojson json_t *record =
		json_pack("{sssIsIsI}", "boot", boot_id, "ahead_of_boot", (json_int_t)ahead_of_boot,
			  "ahead_of_wall", ahead_of_wall, "saved_at", now);

	saved_ahead_of_wall = ahead_of_wall;
	return record ? bg_catalog_put(daemon->catalog, "daemon", "clock", record, err)
		      : bg_fail_memory(err);
}

static int start(struct bg_daemon *daemon, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer id = {0};
	bg_autojson json_t *record = NULL;

	if (bg_read_file("/proc/sys/kernel/random/boot_id", &id, 64, err))
		bg_trouble_set(BG_TROUBLE_CLOCK, "deadlines follow the date across a restart: %s",
			       err->message);
	/* Such a record is replaced below. */
	if (bg_catalog_get(daemon->catalog, "daemon", "clock", &record, err))
		bg_log("%s", err->message);
	snprintf(boot_id, sizeof(boot_id), "%.36s", bg_buffer_string(&id));
	saved_ahead_of_wall = bg_json_integer(record, "ahead_of_wall");
	if (boot_id[0] && !strcmp(bg_json_string(record, "boot"), boot_id)) {
		ahead_of_boot = bg_json_integer(record, "ahead_of_boot");
		return 0;
	}
	/* A host without a clock battery boots in the past. */
	ahead_of_boot =
		MAX(bg_wall_ms() + saved_ahead_of_wall, bg_json_integer(record, "saved_at")) -
		bg_boot_ms();
	/* A full disk must not keep the lists from being enforced. */
	if (save(daemon, err))
		bg_log("%s", err->message);
	return 0;
}

static void stop(struct bg_daemon *daemon)
{
	struct bg_error err;

	if (save(daemon, &err))
		bg_log("%s", err.message);
}

static void tick(struct bg_daemon *daemon)
{
	if (llabs(bg_steady_ms() - bg_wall_ms() - saved_ahead_of_wall) > NOTICED_JUMP_MS)
		stop(daemon);
}

const struct bg_module bg_clock_module = {.start = start, .tick = tick, .stop = stop};
