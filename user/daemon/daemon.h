/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * The daemon is one event loop that owns all of this state. Slow work runs on other threads
 * (work.h), on data of its own.
 */

#include <event2/event.h>

#include "base/json.h"
#include "daemon/enforce/ruleset.h"
#include "kernel/overlay.h"
#include "store/catalog.h"

struct bg_daemon {
	struct event_base *loop;
	/* See config.h. */
	const char *config_path;
	json_t *config;
	/* It is what could be saved of a bad file, so a list that it lacks may still be declared.
	 */
	bool config_is_partial;
	struct bg_catalog *catalog;
	uint64_t instance;
	__u64 secret[4];
	/* What the kernel enforces. Any change may replace its image, datapath and segments. */
	struct bg_ruleset live;
	struct bg_overlay *overlays[BG_OVERLAYS];
};

struct bg_metrics;
struct bg_route;

/* A part of the daemon. Every member may be NULL. modules.c lists them in the order they start. */
struct bg_module {
	/* Ended by an entry without a path. */
	const struct bg_route *routes;
	/* Before the first request. A failure stops the daemon. */
	int (*start)(struct bg_daemon *daemon, struct bg_error *err);
	/* The configuration was read again. */
	void (*reload)(struct bg_daemon *daemon);
	/* daemon->live was replaced. The old datapath is freed after this. */
	void (*installed)(struct bg_daemon *daemon);
	/* Once a second. */
	void (*tick)(struct bg_daemon *daemon);
	/* Adds to the result of `status`; see status.h. */
	void (*describe)(struct bg_daemon *daemon, json_t *status);
	/* Adds metrics, from that same result where it can. */
	void (*measure)(struct bg_daemon *daemon, const json_t *status, struct bg_metrics *metrics);
	/* Before a clean exit. Nothing may depend on it, as the daemon can be killed. */
	void (*stop)(struct bg_daemon *daemon);
};

/* Ended by NULL. */
extern const struct bg_module *const bg_modules[];

#define bg_modules_call(hook, ...)                                              \
	do {                                                                    \
		for (const struct bg_module *const *at = bg_modules; *at; at++) \
			if ((*at)->hook)                                        \
				(*at)->hook(__VA_ARGS__);                       \
	} while (0)

static inline struct bg_control *bg_daemon_control(const struct bg_daemon *daemon)
{
	return bg_datapath_control(daemon->live.datapath);
}
