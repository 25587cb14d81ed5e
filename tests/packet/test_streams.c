/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* TLS, HTTP and DNS over TCP in the real program, however they are cut into segments. */

#include <bpf/bpf.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "base/scope.h"
#include "support/wire.h"

enum { SEGMENT = 1448, PIECES_MAX = 12 };

#define QUOTED "GET /quoted HTTP/1.1\r\nHost: ads.example\r\n\r\n"

static uint64_t uninspected(const struct rig *rig, enum bg_uninspected_reason reason)
{
	return wire_stats(rig).uninspected[reason];
}

static void the_name_may_be_in_any_segment(void **state)
{
	struct rig *rig = wire_drop(state, "ads.example");

	for (size_t before = 1300; before < 1360; before++) {
		assert_int_equal(wire_connect(rig, 8443, tls_hello("ads.example", before, 600)),
				 BG_DROP);
		assert_int_equal(wire_connect(rig, 8443, tls_hello("roads.example", before, 600)),
				 BG_PASS);
	}
	assert_int_equal(wire_connect(rig, 443, tls_hello("ads.example", 30000, 0)), BG_DROP);
	assert_int_equal(wire_connect(rig, 53, tls_hello("ads.example", 0, 0)), BG_DROP);
	assert_int_equal(wire_connect(rig, 443, tls_hello(NULL, 2000, 0)), BG_PASS);
	assert_int_equal(uninspected(rig, BG_UNINSPECTED_NO_NAME), 1);
}

static void an_uncut_packet_of_several_segments_is_read(void **state)
{
	struct rig *rig = wire_drop(state, "ads.example");
	const struct message *hello = tls_hello("ads.example", 3000, 100);

	for (int i = 0; i < 4; i++) {
		struct flow flow = flow_open(rig, 443);

		assert_int_equal(flow_send_part(&flow, hello, 0, hello->length), BG_DROP);
	}
}

static void the_segment_that_closes_a_gap_is_dropped(void **state)
{
	struct rig *rig = wire_drop(state, "ads.example");
	const struct message *hello = tls_hello("ads.example", 1700, 100);
	struct flow flow = flow_open(rig, 443);

	assert_int_equal(flow_send_part(&flow, hello, SEGMENT, hello->length), BG_PASS);
	assert_int_equal(flow_send_part(&flow, hello, 0, SEGMENT), BG_DROP);
	assert_int_equal(wire_stats(rig).reordered_segments, 1);
}

static void a_blocked_flow_stays_blocked_and_is_reported_once(void **state)
{
	struct rig *rig = wire_drop(state, "ads.example");

	for (size_t before = 0; before < 2000; before += 1700) {
		const struct message *hello = tls_hello("ads.example", before, 1800 - before);
		struct flow flow = flow_open(rig, 443);

		assert_int_equal(flow_write(&flow, hello), BG_DROP);
		assert_int_equal(flow_send_part(&flow, hello, SEGMENT, hello->length), BG_DROP);
		assert_int_equal(flow_send_part(&flow, hello, 0, SEGMENT), BG_DROP);
		assert_int_equal(flow_send_part(&flow, hello, 0, hello->length), BG_DROP);
		assert_int_equal(flow_send_part(&flow, hello, 3, 9), BG_DROP);
		assert_int_equal(flow_write(&flow, text_message("\x17\x03\x03 data")), BG_DROP);
		assert_int_equal(flow_write(&flow, text_message("more")), BG_DROP);
		assert_string_equal(wire_events(), "drop tls ads.example\n");
	}
}

static void a_new_connection_on_blocked_ports_is_decided_anew(void **state)
{
	struct rig *rig = wire_drop(state, "ads.example");
	struct flow flow = flow_open(rig, 443);

	for (int i = 0; i < 4; i++) {
		assert_int_equal(
			flow_write(&flow, tls_hello(i % 2 ? "a.example" : "ads.example", 0, 0)),
			i % 2 ? BG_PASS : BG_DROP);
		flow.origin += 1000;
		flow.written = 0;
		assert_int_equal(flow_send(&flow, TCP_SYN, 0, "", 0), BG_PASS);
	}
}

static void a_rule_that_comes_before_the_retransmission_applies(void **state)
{
	struct rig *rig = wire_drop(state, "other.example");
	const struct message *hello = tls_hello("ads.example", 0, 0);
	struct flow flow = flow_open(rig, 443);

	assert_int_equal(flow_write(&flow, hello), BG_PASS);
	wire_drop(state, "ads.example");
	assert_int_equal(flow_send_part(&flow, hello, 0, hello->length), BG_DROP);
}

static void fast_open_is_read_and_its_fallback_stays_blocked(void **state)
{
	struct rig *rig = wire_drop(state, "ads.example");
	const struct message *hello = tls_hello("ads.example", 0, 0);
	struct flow flow = flow_new(rig, 443);

	assert_int_equal(flow_send(&flow, TCP_SYN, 0, hello->bytes, hello->length), BG_DROP);
	assert_int_equal(flow_send(&flow, TCP_SYN, 0, "", 0), BG_DROP);
	hello = tls_hello("ads.example", 1700, 0);
	flow = flow_new(rig, 443);
	assert_int_equal(flow_send(&flow, TCP_SYN, 0, hello->bytes, 1000), BG_PASS);
	assert_int_equal(flow_send_part(&flow, hello, 1000, hello->length), BG_DROP);
}

static void a_flow_older_than_the_program_is_picked_up(void **state)
{
	struct rig *rig = wire_drop(state, "ads.example");
	struct flow tls = flow_new(rig, 443), http = flow_new(rig, 80), dns = flow_new(rig, 53);
	static struct message query;

	add_dns_over_tcp(&query, dns_query("ads.example"));
	assert_int_equal(flow_write(&tls, tls_hello("ads.example", 1700, 0)), BG_DROP);
	assert_int_equal(flow_write(&http, text_message("end of a body")), BG_PASS);
	assert_int_equal(flow_write(&http, http_get("ads.example", "/")), BG_DROP);
	assert_int_equal(flow_write(&dns, &query), BG_DROP);
}

static void proxy_forms_name_the_host(void **state)
{
	struct rig *rig = wire_drop(state, "ads.example a.example/bad");
	struct flow tunnel = flow_open(rig, 3128);

	wire_connect(rig, 3128, text_message("GET HTTP://u:p@a.example:81/bad HTTP/1.1\r\n\r\n"));
	wire_connect(rig, 3128, text_message("GET http://ads.example?x HTTP/1.0\r\n\r\n"));
	wire_connect(rig, 3128, text_message("CONNECT ads.example:443 HTTP/1.1\r\n\r\n"));
	wire_connect(rig, 3128, http_get("ads.example", "http://a.example/fine"));
	flow_write(&tunnel,
		   text_message("CONNECT a.example:443 HTTP/1.1\r\nHost: a.example\r\n\r\n"));
	flow_write(&tunnel, tls_hello("in.ads.example", 0, 0));
	assert_string_equal(wire_events(), "drop http a.example/bad\ndrop http ads.example/?x\n"
					   "drop http ads.example\ndrop tls in.ads.example\n");
}

/* Browsers send fetch()'s "patch" as it was written. */
static void an_unusual_method_hides_no_later_request(void **state)
{
	static const char *const methods[] = {"patch", "Get", "RPC_IN_DATA", "M-SEARCH"};
	struct rig *rig = wire_drop(state, "ads.example");

	for (size_t i = 0; i < bg_count_of(methods); i++) {
		struct flow flow = flow_open(rig, 3128);
		struct message *request = text_message(methods[i]);

		message_add_text(request, " http://a.example/ HTTP/1.1\r\n\r\n");
		assert_int_equal(flow_write(&flow, request), BG_PASS);
		assert_int_equal(flow_write(&flow, http_get("ads.example", "/")), BG_DROP);
	}
}

static void a_quoted_request_is_not_a_request(void **state)
{
	static const char *const wrappers[][2] = {
		{"POST / HTTP/1.1\r\nHost: a.example\r\ncontent-LENGTH:  43\r\n\r\n", ""},
		{"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\nHost: a.example\r\n\r\n2B;x\r\n",
		 "\r\n0\r\nHost: ads.example\r\n\r\n"},
	};
	struct rig *rig = wire_drop(state, "ads.example");
	struct flow flow, server;

	for (size_t i = 0; i < bg_count_of(wrappers); i++) {
		flow = flow_open(rig, 80);
		assert_int_equal(flow_write(&flow, text_message(wrappers[i][0])), BG_PASS);
		assert_int_equal(flow_write(&flow, text_message(QUOTED)), BG_PASS);
		assert_int_equal(flow_write(&flow, text_message(wrappers[i][1])), BG_PASS);
		server = flow_reversed(&flow);
		assert_int_equal(flow_write(&server, text_message(QUOTED)), BG_PASS);
		assert_int_equal(flow_write(&flow, text_message(QUOTED)), BG_DROP);
	}
	flow = flow_open(rig, 25);
	assert_int_equal(flow_write(&flow, text_message("EHLO a.example\r\n")), BG_PASS);
	assert_int_equal(flow_write(&flow, text_message(QUOTED)), BG_PASS);
	assert_int_equal(flow_write(&flow, tls_hello("ads.example", 1700, 0)), BG_DROP);
}

static void a_body_of_gigabytes_is_skipped(void **state)
{
	const uint64_t size = 5ULL << 30, step = 1 << 29;
	struct rig *rig = wire_drop(state, "ads.example");
	struct flow flow = flow_open(rig, 80);

	flow_write(&flow, text_message("PUT / HTTP/1.1\r\nContent-Length: 5368709120\r\n\r\n"));
	for (uint64_t at = 0; at < size; at += step)
		assert_int_equal(
			flow_send(&flow, TCP_ACK, flow.written + at, QUOTED, strlen(QUOTED)),
			BG_PASS);
	flow.written += size;
	assert_int_equal(flow_write(&flow, text_message(QUOTED)), BG_DROP);
}

static void add_random_request(struct message *stream, const char *host, struct bg_buffer *expected)
{
	static const char *const heads[] = {
		"GET %s HTTP/1.1\r\nCookie: %0*d\r\nhOsT:%s\r\nConnection: keep-alive\r\n\r\n",
		"POST %s HTTP/1.1\nTe: %0*d\nContent-Length: 43\nHost: \t%s:80 \n\n" QUOTED,
		"\r\nMKCALENDAR  %s  HTTP/1.1\r\nHostile: %0*d\r\nHost: %s.\r\nContent-Type: a\r\n"
		"Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n02b\r\n" QUOTED "\r\n0\r\n\r\n",
	};
	bg_scoped(bg_buffer_free) struct bg_buffer request = {0};
	char path[700];

	snprintf(path, sizeof(path), "/%0*d", (int)random_below(600), 7);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	bg_buffer_printf(&request, heads[random_below(3)], path, (int)random_below(600), 0, host);
#pragma GCC diagnostic pop
	message_add_text(stream, bg_buffer_string(&request));
	if (*host == 'a')
		bg_buffer_printf(expected, "flag http %s%s\n", host, path);
}

/* Returns the port. */
static uint16_t make_random_stream(struct message *stream, struct bg_buffer *expected)
{
	static const char *const hosts[] = {"ads.example", "a.long-label.ads.example",
					    "roads.example"};
	uint32_t protocol = random_below(3);
	static struct message hello;

	stream->length = expected->length = hello.length = 0;
	for (int count = protocol ? 1 + random_below(4) : 1; count--;) {
		const char *host = hosts[random_below(3)];

		if (protocol == 2) {
			add_random_request(stream, host, expected);
			continue;
		}
		if (protocol) {
			add_dns_over_tcp(stream, dns_query(host));
		} else {
			add_hello(&hello, host, random_below(1 << random_below(11)),
				  random_below(200));
			add_records(stream, &hello, 3 + random_below(1 << random_below(12)));
		}
		if (*host == 'a')
			bg_buffer_printf(expected, "flag %s %s\n", protocol ? "dns" : "tls", host);
	}
	return protocol == 1 ? 53 : 8000;
}

static int compare_cuts(const void *a, const void *b)
{
	return (*(const size_t *)a > *(const size_t *)b) -
	       (*(const size_t *)a < *(const size_t *)b);
}

/* Pieces overlap a little, and may pass twice, as they do on a router. */
static void send_in_random_pieces(struct flow *flow, const struct message *stream)
{
	size_t pieces = 3 + random_below(PIECES_MAX - 2), cuts[PIECES_MAX + 1], order[PIECES_MAX];
	bool shuffled = random_below(2), twice = random_below(2);

	for (size_t i = 0; i < pieces; i++) {
		size_t other = shuffled ? random_below(i + 1) : i;

		cuts[i] = i < 3 ? stream->length * i / 3 : random_below(stream->length);
		order[i] = i;
		order[i] = order[other];
		order[other] = i;
	}
	cuts[pieces] = stream->length;
	qsort(cuts, pieces, sizeof(*cuts), compare_cuts);
	for (size_t i = 0; i < pieces; i++) {
		size_t from = cuts[order[i]], to = cuts[order[i] + 1] + random_below(3);

		for (int pass = 0; pass <= twice; pass++)
			flow_send_part(flow, stream, from, to);
	}
}

static struct rig *flag_ads(void **state)
{
	struct rig *rig = wire_reset(state);

	rig_add_list(rig, BG_FLAG, "ads.example");
	rig_load(rig);
	return rig;
}

static void every_message_is_reported_once_in_any_cut_and_order(void **state)
{
	bg_scoped(bg_buffer_free) struct bg_buffer expected = {0};
	struct rig *rig = flag_ads(state);
	static struct message stream;

	for (int round = 0; round < 1500; round++) {
		struct flow flow = flow_open(rig, make_random_stream(&stream, &expected));

		send_in_random_pieces(&flow, &stream);
		assert_string_equal(wire_events(), bg_buffer_string(&expected));
	}
	for (int reason = 0; reason < BG_UNINSPECTED_REASONS; reason++)
		assert_int_equal(uninspected(rig, reason), 0);
}

static void a_stream_may_come_a_byte_at_a_time(void **state)
{
	bg_scoped(bg_buffer_free) struct bg_buffer expected = {0};
	struct rig *rig = flag_ads(state);
	static struct message stream;

	for (int round = 0; round < 20; round++) {
		struct flow flow = flow_open(rig, make_random_stream(&stream, &expected));

		for (size_t at = 0; at < stream.length; at++)
			flow_send_part(&flow, &stream, at, at + 1);
		assert_string_equal(wire_events(), bg_buffer_string(&expected));
	}
}

static void a_blocked_flow_still_reports_its_later_messages(void **state)
{
	struct rig *rig = wire_drop(state, "ads.example");
	struct flow flow = flow_open(rig, 80);

	flow_write(&flow, text_message(QUOTED QUOTED));
	assert_int_equal(flow_write(&flow, http_get("a.example", "/")), BG_DROP);
	flow_write(&flow, http_get("ads.example", "/last"));
	assert_string_equal(wire_events(), "drop http ads.example/quoted\n"
					   "drop http ads.example/quoted\n"
					   "drop http ads.example/last\n");
}

static void reading_resumes_after_bytes_that_could_not_be_kept(void **state)
{
	struct rig *rig = wire_drop(state, "ads.example");
	struct flow flow = flow_open(rig, 80);

	flow.written = 100;
	assert_int_equal(flow_write(&flow, tls_hello(NULL, 12000, 0)), BG_PASS);
	assert_int_equal(uninspected(rig, BG_UNINSPECTED_REASSEMBLY_OVERFLOW), 1);
	assert_int_equal(flow_write(&flow, http_get("ads.example", "/")), BG_DROP);
}

/* More flows than the table holds, each sending one segment. */
static void flood(struct rig *rig, uint8_t flags, const struct message *message, size_t length)
{
	struct flow model = flow_new(rig, 443);
	struct bg_error err;
	int program = bg_datapath_program(rig->datapath, BG_HOOK_XDP, &err);
	struct frame *frame =
		frame_of(WIRE_CLIENT, WIRE_SERVER, model.spec.protocol, .destination_port = 443,
			 .tcp_flags = flags, .payload = message->bytes, .payload_length = length);
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame->bytes, .data_size_in = frame->length);

	for (uint32_t i = 0; i < 150000; i++) {
		uint32_t source = random_below(UINT32_MAX);

		memcpy(frame->bytes + frame->network + 12, &source, sizeof(source));
		assert_int_equal(bpf_prog_test_run_opts(program, &run), 0);
	}
}

static void floods_free_no_blocked_flow_and_block_no_clean_one(void **state)
{
	enum { FLOWS = 50, NAME_AT = 5 + 109 + 9 };
	struct rig *rig = wire_drop(state, "ads.example");
	struct flow blocked[FLOWS], posting[FLOWS], greeting[FLOWS];
	static struct message clean;

	clean = *tls_hello("roads.example", 0, 0);
	assert_memory_equal(clean.bytes + NAME_AT + 2, "ads", 3);
	for (int i = 0; i < FLOWS; i++) {
		blocked[i] = flow_open(rig, 443);
		flow_write(&blocked[i], tls_hello("ads.example", 0, 0));
		posting[i] = flow_open(rig, 80);
		flow_write(&posting[i],
			   text_message("PUT / HTTP/1.1\r\nContent-Length: 99\r\n\r\n"));
		greeting[i] = flow_open(rig, 443);
		flow_send_part(&greeting[i], &clean, 0, NAME_AT + 2);
	}
	flood(rig, TCP_SYN, &clean, 0);
	flood(rig, TCP_ACK, &clean, NAME_AT + 2);
	for (int i = 0; i < FLOWS; i++) {
		assert_int_equal(flow_write(&blocked[i], text_message("anything")), BG_DROP);
		assert_int_equal(flow_write(&posting[i], text_message(QUOTED)), BG_PASS);
		assert_int_equal(flow_send_part(&greeting[i], &clean, NAME_AT + 2, clean.length),
				 BG_PASS);
		assert_int_equal(wire_connect(rig, 443, tls_hello("ads.example", 1700, 0)),
				 BG_DROP);
		assert_int_equal(wire_connect(rig, 443, &clean), BG_PASS);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_name_may_be_in_any_segment),
		cmocka_unit_test(an_uncut_packet_of_several_segments_is_read),
		cmocka_unit_test(the_segment_that_closes_a_gap_is_dropped),
		cmocka_unit_test(a_blocked_flow_stays_blocked_and_is_reported_once),
		cmocka_unit_test(a_new_connection_on_blocked_ports_is_decided_anew),
		cmocka_unit_test(a_rule_that_comes_before_the_retransmission_applies),
		cmocka_unit_test(fast_open_is_read_and_its_fallback_stays_blocked),
		cmocka_unit_test(a_flow_older_than_the_program_is_picked_up),
		cmocka_unit_test(proxy_forms_name_the_host),
		cmocka_unit_test(an_unusual_method_hides_no_later_request),
		cmocka_unit_test(a_quoted_request_is_not_a_request),
		cmocka_unit_test(a_body_of_gigabytes_is_skipped),
		cmocka_unit_test(every_message_is_reported_once_in_any_cut_and_order),
		cmocka_unit_test(a_stream_may_come_a_byte_at_a_time),
		cmocka_unit_test(a_blocked_flow_still_reports_its_later_messages),
		cmocka_unit_test(reading_resumes_after_bytes_that_could_not_be_kept),
		cmocka_unit_test(floods_free_no_blocked_flow_and_block_no_clean_one),
	};

	return cmocka_run_group_tests(tests, wire_setup, wire_teardown);
}
