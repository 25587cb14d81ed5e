/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* For use by the broker files. */

#include <nats/nats.h>
#include <pthread.h>

#include "fleet/broker.h"

enum { BG_REQUEST_TIMEOUT_MS = 2000 };

struct bg_broker {
	const struct bg_fleet_settings *settings;
	const struct bg_broker_listener *listener;
	const char *fleet;
	/* Read-locked by a request, and write-locked to replace what follows. */
	pthread_rwlock_t lock;
	/* Locked while waiting for that lock, so that new readers cannot starve a writer. */
	pthread_mutex_t turnstile;
	natsConnection *connection;
	natsSubscription *announcements;
	jsCtx *jetstream;
	/* Callbacks that the client has yet to finish with. */
	_Atomic int callbacks;
	/* On the boot clock. */
	_Atomic int64_t chunk_moved_at;
	/* In milliseconds since 1970. */
	_Atomic int64_t manifest_time;
};

struct bg_subject {
	char text[320];
};

struct bg_subject bg_subject(const char *format, ...) bg_printf(1, 2);

/* 0 for NATS_OK. */
int bg_nats_result(natsStatus status, jsErrCode code, struct bg_error *err);

/* Keeps the connection until the end of the scope. `broker->jetstream` is NULL if there is none. */
#define bg_broker_use(broker) \
	bg_scoped(bg_broker_release) bg_unused struct bg_broker *used = bg_broker_acquire(broker)

static inline struct bg_broker *bg_broker_acquire(struct bg_broker *broker)
{
	pthread_mutex_lock(&broker->turnstile);
	pthread_rwlock_rdlock(&broker->lock);
	pthread_mutex_unlock(&broker->turnstile);
	return broker;
}

static inline void bg_broker_release(struct bg_broker **broker)
{
	pthread_rwlock_unlock(&(*broker)->lock);
}
