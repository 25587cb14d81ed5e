/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/daemon.h"

/* The overlay is filled and published before any link is attached. */
#define MODULES(X)       \
	X(clock)         \
	X(exemptions)    \
	X(entries)       \
	X(pause)         \
	X(quic)          \
	X(links)         \
	X(interfaces)    \
	X(host_watch)    \
	X(changes)       \
	X(lists)         \
	X(push)          \
	X(versions)      \
	X(confirm)       \
	X(subscriptions) \
	X(bans)          \
	X(fleet)         \
	X(check)         \
	X(gates)         \
	X(names)         \
	X(sets)          \
	X(events)        \
	X(event_log)     \
	X(watch)         \
	X(offenders)     \
	X(verify)        \
	X(replay)        \
	X(status)        \
	X(metrics)

#define DECLARE(name) extern const struct bg_module bg_##name##_module;
#define LIST(name) &bg_##name##_module,

MODULES(DECLARE)

const struct bg_module *const bg_modules[] = {MODULES(LIST) NULL};
