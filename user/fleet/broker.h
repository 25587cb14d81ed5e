/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * A fleet's three key-value buckets in NATS JetStream: the only code that calls the NATS client.
 * Every call may block, so none belongs on an event loop. Several threads may share a broker.
 * -EAGAIN means that the cluster cannot be reached, or is electing a leader.
 */

#include "base/json.h"
#include "fleet/keys.h"

struct bg_broker;

struct bg_broker_listener {
	/* These run on the client's threads. An announcement may be lost, late or forged. */
	void (*announced)(struct bg_span message, void *context);
	void (*disconnected)(void *context);
	void *context;
};

/* The settings and the listener must outlive the broker. */
struct bg_broker *bg_broker_new(const struct bg_fleet_settings *settings,
				const struct bg_broker_listener *listener);
void bg_broker_free(struct bg_broker *broker);

/* Replaces the connection. These two are for one thread only. */
int bg_broker_connect(struct bg_broker *broker, struct bg_error *err);
void bg_broker_disconnect(struct bg_broker *broker);
bool bg_broker_is_connected(struct bg_broker *broker);
/* The server's limit on a message, or 0 without a connection. */
size_t bg_broker_message_limit(struct bg_broker *broker);

int bg_broker_create_buckets(struct bg_broker *broker, struct bg_error *err);

/* How many values of the manifest are kept. */
enum { BG_MANIFEST_HISTORY = 16 };

/* From the leader: the value at `*sequence` or, if that is 0, the last one and its sequence. */
int bg_broker_get_manifest(struct bg_broker *broker, uint64_t *sequence, struct bg_buffer *value,
			   struct bg_error *err);
/* When the last manifest that was read was stored, by the server's clock. It is 0 before that. */
int64_t bg_broker_manifest_time(const struct bg_broker *broker);
/* -EBUSY unless the manifest is still at `sequence`. After -EAGAIN the write may yet happen. */
int bg_broker_swap_manifest(struct bg_broker *broker, uint64_t sequence, struct bg_span value,
			    struct bg_error *err);
void bg_broker_announce(struct bg_broker *broker, struct bg_span message);

/* Whether a chunk has come or gone in the last few seconds. */
bool bg_broker_is_moving_chunks(const struct bg_broker *broker);
/* From any replica. `size` is about what to expect. -ENOENT if the leader lacks it too. */
int bg_broker_get_chunk(struct bg_broker *broker, const char *key, size_t size,
			struct bg_buffer *value, struct bg_error *err);
int bg_broker_put_chunk(struct bg_broker *broker, const char *key, struct bg_span value,
			struct bg_error *err);
/* An object with the keys that match a pattern such as "a.*". */
int bg_broker_list_chunks(struct bg_broker *broker, const char *pattern, json_t **keys,
			  struct bg_error *err);
int bg_broker_purge_chunks(struct bg_broker *broker, const char *pattern, struct bg_error *err);

typedef void bg_report_visitor(const char *host, struct bg_span report, void *context);

/* -ENOENT until a publisher has made the buckets. */
int bg_broker_put_report(struct bg_broker *broker, const char *host, struct bg_span report,
			 struct bg_error *err);
/* When the host's report was stored, by the server's clock, in milliseconds since 1970. */
int bg_broker_get_report_time(struct bg_broker *broker, const char *host, int64_t *time,
			      struct bg_error *err);
int bg_broker_each_report(struct bg_broker *broker, bg_report_visitor *visit, void *context,
			  struct bg_error *err);
