/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * daemon/events hands drops and flags to whoever listens. While nobody does, the kernel reports
 * none. The loop reads the kernel's ring ten times a second, and then calls each listener.
 */

#include "daemon/enforce/links.h"
#include <sys/queue.h>

struct bg_told_event {
	/* Every string in it is escaped. docs/operations.md lists its members. */
	json_t *json;
	/* The same as a line, written once however many watch. */
	struct bg_buffer line;
};

struct bg_listener {
	void (*take)(struct bg_listener *listener, const struct bg_told_event *event);
	/* After each batch, unless NULL. It may stop listening, and be freed. */
	void (*flush)(struct bg_listener *listener);
	/* Events that it did not get: the kernel's are added here, and it may add its own. */
	uint64_t left_out;
	LIST_ENTRY(bg_listener) link;
};

struct bg_events;

int bg_events_new(struct bg_events **events, struct bg_core *core, struct bg_active *active,
		  const struct bg_attacher *attacher, struct bg_error *err);
void bg_events_listen(struct bg_events *events, struct bg_listener *listener);
void bg_events_leave(struct bg_events *events, struct bg_listener *listener);

/* Why a listener did not pass on an event that it got. */
enum bg_event_loss { BG_LOSS_SLOW_WATCHER, BG_LOSS_LOG_RATE, BG_EVENT_LOSSES };

void bg_events_leave_out(struct bg_events *events, struct bg_listener *listener,
			 enum bg_event_loss loss);
