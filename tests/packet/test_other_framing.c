/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Links on which only the kernel knows where the IP header is. In a test run it is 14 bytes in. */

#include <linux/pkt_cls.h>

#include "kernel/attach.h"
#include "kernel/quic_port.h"
#include "support/quic.h"
#include "support/wire.h"

enum { LOOPBACK_IFINDEX = 1 };

#define LISTED "192.0.2.7"
#define LISTED6 "2001:db8::7"

static struct rig *loaded(void **state)
{
	struct rig *rig = wire_drop(state, LISTED " " LISTED6 " listed.example");

	assert_true(bg_link_table_set(
		bg_datapath_control(rig->datapath),
		(struct bg_link_entry){LOOPBACK_IFINDEX, .framing = BG_FRAMING_OTHER}));
	return rig;
}

static void expect(struct rig *rig, const struct frame *frame, enum bg_action verdict)
{
	assert_int_equal(rig_run(rig, BG_HOOK_TC_INGRESS, frame), verdict);
	assert_int_equal(rig_run(rig, BG_HOOK_TC_EGRESS, frame), verdict);
}

static void no_length_in_the_packet_misleads(void **state)
{
	static const char *const sources[] = {WIRE_SERVER, WIRE_SERVER6, LISTED, LISTED6};
	static const uint8_t payload[300];
	struct rig *rig = loaded(state);

	for (int i = 0; i < 4; i++) {
		struct frame *frame =
			frame_of(sources[i], i % 2 ? WIRE_CLIENT6 : WIRE_CLIENT, .payload = payload,
				 .payload_length = sizeof(payload));

		for (uint32_t claimed = 0; claimed < 2 * sizeof(payload); claimed++) {
			bg_put16(frame->bytes + frame->network + (i % 2 ? 4 : 2), claimed);
			expect(rig, frame, i < 2 ? BG_PASS : BG_DROP);
		}
	}
}

/* Read as Ethernet, these bytes would be a multicast address, which gets no refusal. */
static const struct frame *with_leftovers(struct frame *frame)
{
	for (int i = 0; i < 2 * ETH_ALEN; i++)
		frame->bytes[i] = 2 * i + 1;
	return frame;
}

static void refusals_leave_what_precedes_the_ip_header(void **state)
{
	const struct message *query = dns_query("listed.example");
	const struct frame *frame =
		with_leftovers(frame_of(WIRE_CLIENT, WIRE_SERVER, .destination_port = 53,
					.payload = query->bytes, .payload_length = query->length));
	struct rig *rig = loaded(state);
	const uint8_t *ip = rig->output.bytes + frame->network;

	for (int hook = BG_HOOK_TC_INGRESS; hook <= BG_HOOK_TC_EGRESS; hook++) {
		assert_int_equal(rig_run(rig, hook, frame), BG_DROP);
		assert_int_equal(rig->returned, TC_ACT_REDIRECT);
		assert_memory_equal(rig->output.bytes, frame->bytes, frame->network);
		assert_memory_equal(ip + 16, frame->bytes + frame->network + 12, 4);
		assert_int_equal(internet_checksum(ip, 20, 0), 0);
	}
}

static int expect_bare_packet(void *context, void *data, size_t size)
{
	const struct frame **frame = context;
	const struct bg_quic_record *record = data;

	assert_true(size >= sizeof(*record) + record->length);
	assert_int_equal(record->network, 0);
	assert_int_equal(record->transport, (*frame)->transport - (*frame)->network);
	assert_int_equal(record->length, (*frame)->length - (*frame)->network);
	assert_memory_equal(record->frame, (*frame)->bytes + (*frame)->network, record->length);
	*frame = NULL;
	return 0;
}

static void quic_records_start_at_the_ip_header(void **state)
{
	struct bg_quic_packet header = {.version = BG_QUIC_V1, .destination = {8, "original"}};
	struct quic_bytes datagram = {0};
	struct rig *rig = loaded(state);
	const struct frame *awaited;
	struct bg_quic_port *port;
	struct bg_error err;

	if (bg_quic_port_open(&port, rig->datapath, expect_bare_packet, &awaited, &err))
		fail_msg("%s", err.message);
	bg_quic_port_service(port)->alive_until = UINT64_MAX;
	quic_put_opaque(&datagram, &header, BG_QUIC_INITIAL, BG_QUIC_DATAGRAM_MIN);
	awaited = with_leftovers(frame_of(WIRE_CLIENT, WIRE_SERVER, .payload = datagram.bytes,
					  .payload_length = datagram.length));
	assert_int_equal(rig_run(rig, BG_HOOK_TC_INGRESS, awaited), BG_PASS);
	bg_quic_port_drain(port);
	assert_null(awaited);
	bg_quic_port_close(port);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_length_in_the_packet_misleads),
		cmocka_unit_test(refusals_leave_what_precedes_the_ip_header),
		cmocka_unit_test(quic_records_start_at_the_ip_header),
	};

	return cmocka_run_group_tests(tests, wire_setup, wire_teardown);
}
