/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Sends names through the real program. The tests of a group share one rig, which is slow to load.
 */

#include "datapath/tables/name_stats.h"
#include "support/messages.h"
#include "support/rig.h"

#define WIRE_CLIENT "198.18.0.2"
#define WIRE_SERVER "192.0.2.80"
#define WIRE_CLIENT6 "2001:db8:1::2"
#define WIRE_SERVER6 "2001:db8:2::80"

/* Fixtures for a whole group. */
int wire_setup(void **state);
int wire_teardown(void **state);

/* Puts one drop list in force, with no flags and no pause. */
struct rig *wire_drop(void **state, const char *rules);
/* The same without any list. Add some, then call rig_load(). */
struct rig *wire_reset(void **state);
/* Marks an address, a prefix, a domain or a URL until the next reset. */
void wire_mark(struct rig *rig, enum bg_overlay_flag flag, const char *key);

/* A line such as "drop tls a.example" for each event since the last call. */
const char *wire_events(void);
struct bg_name_stats wire_stats(const struct rig *rig);

/* DNS over UDP on XDP and tc, which must agree. Events are left from one of them. */
enum bg_action wire_ask(struct rig *rig, const struct message *query);
enum bg_action wire_answer(struct rig *rig, const struct message *answer);

/* One direction of a TCP connection. */
struct flow {
	struct rig *rig;
	enum bg_hook hook;
	struct frame_spec spec;
	/* The sequence number of the stream's first byte, and how much flow_write() has sent. */
	uint32_t origin, written;
};

enum { TCP_SYN = 2, TCP_RST = 4, TCP_ACK = 16 };

/* A flow that has not been seen, on the next hook and family in turn. */
struct flow flow_new(struct rig *rig, uint16_t port);
/* The same after its SYN. */
struct flow flow_open(struct rig *rig, uint16_t port);
struct flow flow_reversed(const struct flow *flow);
enum bg_action flow_send(struct flow *flow, uint8_t flags, uint32_t offset, const void *bytes,
			 size_t length);
/* Bytes `from` up to `to` of a message that starts the stream. */
enum bg_action flow_send_part(struct flow *flow, const struct message *message, size_t from,
			      size_t to);
/* Appends a message in segments of full size. Returns the harshest verdict. */
enum bg_action flow_write(struct flow *flow, const struct message *message);
/* The same on a connection of its own. */
enum bg_action wire_connect(struct rig *rig, uint16_t port, const struct message *message);
