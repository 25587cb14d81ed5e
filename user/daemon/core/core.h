/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * daemon/core is what every part of the daemon stands on: the event loop, the configuration, the
 * steady clock, the stored records and the notifications between parts.
 *
 * The loop's thread owns every part. Slow work runs on other threads (loop.h, writer.h), on copies
 * and counted references. A part lives as long as the process.
 */

#include "config/config.h"
#include "daemon/core/clock.h"
#include "daemon/core/records.h"
#include "daemon/core/troubles.h"

struct bg_metrics;

/* What a part wants to hear of. Each may be NULL. Parts hear in the order they were made. */
struct bg_module {
	/* The configuration was read again. */
	void (*reload)(void *part);
	/* Once a second. */
	void (*tick)(void *part);
	/* The links are about to get the programs of the next datapath, before it is installed. */
	void (*moving_links)(void *part);
	/* Another ruleset is active. The old datapath is freed after this. */
	void (*installed)(void *part);
	/* The host has changed, so the image may be outdated. */
	void (*check_image)(void *part);
	/* The image needs a new seed. */
	void (*rebuild_image)(void *part);
	/* Adds to the result of `status`; see status.h. */
	void (*describe)(void *part, json_t *status);
	/* Adds metrics. It may read what its own `describe` wrote. */
	void (*measure)(void *part, const json_t *status, struct bg_metrics *metrics);
	/* Before a clean exit. Nothing may depend on it, as the daemon can be killed. */
	void (*stop)(void *part);
};

struct bg_part {
	const struct bg_module *module;
	void *self;
};

struct bg_core {
	struct bg_loop loop;
	/* A reload replaces what it holds. */
	struct bg_config config;
	struct bg_writer writer;
	struct bg_records records;
	struct bg_clock clock;
	struct bg_troubles troubles;
	/* Tells this daemon's programs in the kernel from another's. */
	uint64_t instance;
	bg_array(struct bg_part) parts;
};

/* Leaves the configuration as it is. The writer is still to be started. */
int bg_core_init(struct bg_core *core, struct bg_catalog *catalog, struct bg_error *err);
/* Tells the parts, stores what is owed, and closes the catalog. */
void bg_core_stop(struct bg_core *core);

/* Zeroed memory for a part, which gets the module's calls from now on. NULL without memory. */
void *bg_part_new(struct bg_core *core, const struct bg_module *module, size_t size);

/* For a part that exists already. */
int bg_core_add_module(struct bg_core *core, const struct bg_module *module, void *part,
		       struct bg_error *err);

#define bg_notify(core, hook, ...)                                                     \
	do {                                                                           \
		bg_array_each(notified, &(core)->parts)                                \
			if (notified->module->hook)                                    \
				notified->module->hook(notified->self, ##__VA_ARGS__); \
	} while (0)
