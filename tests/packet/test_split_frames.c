/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* An XDP frame fares the same wherever its first buffer ends. */

#include <bpf/bpf.h>
#include <sys/param.h>

#include "base/scope.h"
#include "kernel/quic_port.h"
#include "support/quic.h"
#include "support/wire.h"

enum { SHAPES = 16, IPV6 = 1, SPLIT_MAX = 256 };

enum peer { CLEAN, LISTED, BANNED, NO_STARTER, US, PEERS };

static const char *const addresses[PEERS][2] = {
	[CLEAN] = {"192.0.2.1", "2001:db8::1"},  [LISTED] = {"192.0.2.2", "2001:db8::2"},
	[BANNED] = {"192.0.2.3", "2001:db8::3"}, [NO_STARTER] = {"192.0.2.4", "2001:db8::4"},
	[US] = {WIRE_CLIENT, WIRE_CLIENT6},
};

/* Older kernels split a test run's frame only after a page. */
static void skip_unless_kernel_splits(struct rig *rig)
{
	struct xdp_md first_buffer = {.data_end = ETH_HLEN};
	const struct frame *frame = frame_of(WIRE_CLIENT, WIRE_SERVER);
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame->bytes, .data_size_in = frame->length,
		    .ctx_in = &first_buffer, .ctx_size_in = sizeof(first_buffer));
	struct bg_error err;
	int program = bg_datapath_program(rig->datapath, BG_HOOK_XDP, &err);

	if (program < 0)
		fail_msg("%s", err.message);
	if (bpf_prog_test_run_opts(program, &run) == -EINVAL)
		skip();
}

static struct rig *loaded(void **state, bool names)
{
	struct rig *rig = *state;

	rig->features = (struct bg_features){names, .connections = true};
	wire_reset(state);
	rig_add_list(rig, BG_DROP, "192.0.2.2 2001:db8::2 listed.example");
	rig_add_list(rig, BG_DROP, "192.0.2.4 2001:db8::4")->direction = BG_DIRECTION_FROM;
	rig_load(rig);
	/* With events on, no listed packet takes the quick way. */
	bg_datapath_control(rig->datapath)->event_budget = 0;
	wire_mark(rig, BG_IS_BANNED, addresses[BANNED][0]);
	wire_mark(rig, BG_IS_BANNED, addresses[BANNED][1]);
	skip_unless_kernel_splits(rig);
	return rig;
}

static void expect_same_when_split(struct rig *rig, const struct frame *frame, uint32_t split,
				   enum bg_action verdict)
{
	uint64_t counted = rig_counters(rig, false).verdicts[verdict].bytes;
	struct frame output;
	uint32_t returned;

	rig->split = split;
	if (rig_run(rig, BG_HOOK_XDP, frame) != verdict)
		fail_msg("wrong verdict with IP at %zu, transport at %zu and a split at %u",
			 frame->network, frame->transport, split);
	assert_int_equal(rig_counters(rig, false).verdicts[verdict].bytes - counted, frame->length);
	output = rig->output;
	returned = rig->returned;
	rig->split = 0;
	assert_int_equal(rig_run(rig, BG_HOOK_XDP, frame), verdict);
	assert_int_equal(returned, rig->returned);
	assert_int_equal(output.length, rig->output.length);
	assert_memory_equal(output.bytes, rig->output.bytes, output.length);
}

/* Each bit of `shape` turns one thing on. */
static const struct frame *shaped(struct frame_spec spec, enum peer peer, int shape)
{
	static uint16_t port;

	spec.source = addresses[peer][shape & IPV6];
	spec.destination = addresses[US][shape & IPV6];
	spec.vlan_tags = shape & 2;
	spec.pppoe = shape & 4;
	spec.options = shape & 8;
	/* A flow of its own, so that no verdict is remembered. */
	spec.source_port = spec.source_port ?: 1024 + port++ % 60000;
	return build_frame(&spec);
}

static void expect_in_shape(struct rig *rig, enum bg_action verdict, enum peer peer, int shape,
			    struct frame_spec spec)
{
	size_t length = shaped(spec, peer, shape)->length;

	for (uint32_t split = ETH_HLEN; split < MIN(length, SPLIT_MAX); split++)
		expect_same_when_split(rig, shaped(spec, peer, shape), split, verdict);
}

#define expect(verdict, peer, ...)                   \
	for (int shape = 0; shape < SHAPES; shape++) \
	expect_in_shape(rig, verdict, peer, shape, (struct frame_spec){__VA_ARGS__})
#define carrying(message) .payload = (message)->bytes, .payload_length = (message)->length

static void addresses_bans_and_directions(void **state)
{
	for (int names = 0; names < 2; names++) {
		struct rig *rig = loaded(state, names);

		expect(BG_PASS, CLEAN, .protocol = IPPROTO_UDP);
		expect(BG_DROP, LISTED, .protocol = IPPROTO_UDP);
		expect(BG_DROP, BANNED, .protocol = IPPROTO_TCP, .tcp_flags = TCP_ACK);
		expect(BG_DROP, NO_STARTER, .protocol = IPPROTO_UDP);
		expect(BG_DROP, NO_STARTER, .protocol = IPPROTO_TCP, .tcp_flags = TCP_SYN);
		expect(BG_PASS, NO_STARTER, .protocol = IPPROTO_TCP, .tcp_flags = TCP_ACK);
		expect(BG_PASS, NO_STARTER, .protocol = IPPROTO_TCP,
		       .tcp_flags = TCP_SYN | TCP_ACK);
	}
}

static void dhcp_and_neighbour_discovery(void **state)
{
	struct frame_spec offer = {.source_port = 67, .destination_port = 68};
	struct frame_spec other = {.source_port = 69, .destination_port = 68};
	struct frame_spec solicitation = {.protocol = IPPROTO_ICMPV6, .icmp_type = 135};
	struct rig *rig = loaded(state, true);

	for (int shape = 0; shape < SHAPES; shape += 2) {
		expect_in_shape(rig, BG_PASS, LISTED, shape, offer);
		expect_in_shape(rig, BG_DROP, LISTED, shape, other);
		solicitation.hop_limit = 255;
		expect_in_shape(rig, BG_PASS, LISTED, shape | IPV6, solicitation);
		solicitation.hop_limit = 254;
		expect_in_shape(rig, BG_DROP, LISTED, shape | IPV6, solicitation);
	}
}

static void names_and_their_refusals(void **state)
{
	struct rig *rig = loaded(state, true);

	for (int listed = 0; listed < 2; listed++) {
		const char *name = listed ? "www.listed.example" : "www.clean.example";
		const struct message *query = dns_query(name), *hello = tls_hello(name, 20, 200);
		const struct message *request = http_get(name, "/");
		enum bg_action verdict = listed ? BG_DROP : BG_PASS;
		static struct message answer;

		answer.length = 0;
		add_dns_answer(&answer, "alias.example", 1, (const char *[]){name, NULL});
		expect(verdict, CLEAN, .source_port = 53, carrying(&answer));
		expect(verdict, CLEAN, .destination_port = 53, carrying(query));
		assert_int_equal(rig->returned, listed ? XDP_TX : XDP_PASS);
		expect(verdict, CLEAN, .protocol = IPPROTO_TCP, .tcp_flags = TCP_ACK,
		       carrying(hello));
		assert_int_equal(rig->returned, listed ? XDP_TX : XDP_PASS);
		expect(verdict, CLEAN, .protocol = IPPROTO_TCP, .tcp_flags = TCP_ACK,
		       carrying(request));
		assert_int_equal(rig->returned, listed ? XDP_TX : XDP_PASS);
	}
}

static int expect_copy_of_frame(void *context, void *data, bg_unused size_t size)
{
	const struct frame **frame = context;
	const struct bg_quic_record *record = data;

	assert_int_equal(record->network, (*frame)->network);
	assert_int_equal(record->transport, (*frame)->transport);
	assert_int_equal(record->length, (*frame)->length);
	assert_memory_equal(record->frame, (*frame)->bytes, record->length);
	*frame = NULL;
	return 0;
}

static void quic_hellos_reach_the_daemon(void **state)
{
	struct bg_quic_packet header = {.version = BG_QUIC_V1, .destination = {8, "original"}};
	struct quic_bytes hello = quic_hello("listed.example", 0), frames = {0}, datagram = {0};
	struct rig *rig = loaded(state, true);
	const struct frame *awaited;
	struct bg_quic_port *port;
	struct bg_error err;

	if (bg_quic_port_open(&port, rig->datapath, expect_copy_of_frame, &awaited, &err))
		fail_msg("%s", err.message);
	bg_quic_port_service(port)->alive_until = UINT64_MAX;
	quic_put_crypto(&frames, &hello, 0, hello.length);
	quic_put_initial(&datagram, &header, &header.destination, frames, 1200);
	for (int shape = 0; shape < SHAPES; shape++) {
		for (rig->split = ETH_HLEN; rig->split < SPLIT_MAX; rig->split++) {
			awaited = shaped((struct frame_spec){carrying(&datagram)}, CLEAN, shape);
			assert_int_equal(rig_run(rig, BG_HOOK_XDP, awaited), BG_PASS);
			bg_quic_port_drain(port);
			assert_null(awaited);
		}
	}
	rig->split = 0;
	bg_quic_port_close(port);
}

/* The stack makes such packets when their length does not fit the field. */
static void a_length_of_zero_means_the_whole_frame(void **state)
{
	const struct message *query = dns_query("listed.example");
	struct rig *rig = loaded(state, true);

	for (int shape = 0; shape <= IPV6; shape++) {
		struct frame frame = *shaped(
			(struct frame_spec){.destination_port = 53, carrying(query)}, CLEAN, shape);

		memset(frame.bytes + frame.network + (shape & IPV6 ? 4 : 2), 0, 2);
		for (uint32_t split = ETH_HLEN; split < frame.length; split++)
			expect_same_when_split(rig, &frame, split, BG_DROP);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(addresses_bans_and_directions),
		cmocka_unit_test(dhcp_and_neighbour_discovery),
		cmocka_unit_test(names_and_their_refusals),
		cmocka_unit_test(quic_hellos_reach_the_daemon),
		cmocka_unit_test(a_length_of_zero_means_the_whole_frame),
	};

	return cmocka_run_group_tests(tests, wire_setup, wire_teardown);
}
