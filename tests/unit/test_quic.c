/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/scope.h"
#include "quic/hello.h"
#include "quic/tracker.h"
#include "support/frame.h"
#include "support/quic.h"

/* Appendix A of RFC 9001 and of RFC 9369. */
static const struct bg_quic_id vector_id = {8, {0x83, 0x94, 0xc8, 0xf0, 0x3e, 0x51, 0x57, 0x08}};

static const char client_frames[] =
	"060040f1010000ed0303ebf8fa56f12939b9584a3896472ec40bb863cfd3e86804fe3a47f06a2b69484c000004"
	"13011302010000c000000010000e00000b6578616d706c652e636f6dff01000100000a00080006001d00170018"
	"00100007000504616c706e000500050100000000003300260024001d00209370b2c9caa47fbabaf4559fedba75"
	"3de171fa71f50f1ce15d43e994ec74d748002b0003020304000d0010000e040305030603020308040805080600"
	"2d00020101001c00024001003900320408ffffffffffffffff05048000ffff07048000ffff0801100104800075"
	"300901100f088394c8f03e51570806048000ffff";

static const char server_frames[] =
	"02000000000600405a020000560303eefce7f7b37ba1d1632e96677825ddf73988cfc79825df566dc5430b9a04"
	"5a1200130100002e00330024001d00209d3c940d89690b84d08a60993c144eca684d1081287c834d5311bcf32b"
	"b9da1a002b00020304";

static const struct {
	uint32_t version;
	const char *client_start, *client_tag, *server_packet;
} vectors[] = {
	{BG_QUIC_V1, "c000000001088394c8f03e5157080000449e7b9aec34d1b1c98dd7689fb8ec11d242b123dc9b",
	 "e221af44860018ab0856972e194cd934",
	 "cf000000010008f067a5502a4262b5004075c0d95a482cd0991cd25b0aac406a5816b6394100f37a1c69797554"
	 "780bb38cc5a99f5ede4cf73c3ec2493a1839b3dbcba3f6ea46c5b7684df3548e7ddeb9c3bf9c73cc3f3bded74b"
	 "562bfb19fb84022f8ef4cdd93795d77d06edbb7aaf2f58891850abbdca3d20398c276456cbc42158407dd074ee"},
	{BG_QUIC_V2, "d76b3343cf088394c8f03e5157080000449ea0c95e82ffe67b6abcdb4298b485dd04de806071",
	 "a18b2faa745b6fe189cf772a9f84cbfc",
	 "dc6b3343cf0008f067a5502a4262b5004075d92faaf16f05d8a4398c47089698baeea26b91eb761d9b89237bbf"
	 "87263017915358230035f7fd3945d88965cf17f9af6e16886c61bfc703106fbaf3cb4cfa52382dd16a393e4275"
	 "7507698075b2c984c707f0a0812d8cd5a6881eaf21ceda98f4bd23f6fe1a3e2c43edd9ce7ca84bed8521e2e140"},
};

static void assert_starts_with(const uint8_t *bytes, const char *hex)
{
	struct quic_bytes wanted = quic_from_hex(hex);

	assert_memory_equal(bytes, wanted.bytes, wanted.length);
}

static bool open_first(const struct quic_bytes *datagram, bool of_server, struct quic_bytes *frames)
{
	struct bg_quic_packet packet = {0};
	struct bg_quic_keys keys;

	if (!bg_quic_next_packet(datagram->bytes, datagram->length, &packet))
		return false;
	keys = bg_quic_initial_keys(packet.version, &vector_id, of_server);
	return bg_quic_open(&keys, &packet, frames->bytes, &frames->length);
}

static void test_published_vectors(void **state bg_unused)
{
	for (size_t i = 0; i < bg_count_of(vectors); i++) {
		struct bg_quic_packet header = {.version = vectors[i].version,
						.destination = vector_id};
		struct quic_bytes client = {0}, frames = {0},
				  server = quic_from_hex(vectors[i].server_packet);
		struct bg_quic_hello hello = {0};
		char name[BG_NAME_MAX + 1];

		quic_put_initial(&client, &header, &vector_id, quic_from_hex(client_frames), 1200);
		assert_starts_with(client.bytes, vectors[i].client_start);
		assert_starts_with(client.bytes + 1200 - 16, vectors[i].client_tag);
		assert_true(open_first(&client, false, &frames));
		assert_int_equal(bg_quic_hello_add(&hello, frames.bytes, frames.length, name),
				 BG_HELLO_NAMED);
		assert_string_equal(name, "example.com");

		assert_true(open_first(&server, true, &frames));
		assert_int_equal(frames.length, strlen(server_frames) / 2);
		assert_starts_with(frames.bytes, server_frames);
		assert_false(open_first(&server, false, &frames));
	}
}

static void test_any_change_fails_to_open(void **state bg_unused)
{
	struct quic_bytes packet = quic_from_hex(vectors[0].server_packet), frames;

	for (size_t bit = 0; bit < 8 * packet.length; bit++) {
		packet.bytes[bit / 8] ^= 1 << bit % 8;
		assert_false(open_first(&packet, true, &frames));
		packet.bytes[bit / 8] ^= 1 << bit % 8;
	}
	while (packet.length--)
		assert_false(open_first(&packet, true, &frames));
}

static void test_hello_in_shuffled_pieces(void **state bg_unused)
{
	srandom(1);
	for (int round = 0; round < 300; round++) {
		struct quic_bytes whole = quic_hello("WWW.Listed.example.", random() % 2000);
		bg_autofree struct bg_quic_hello *hello = calloc(1, sizeof(*hello));
		size_t step = 1 + random() % 300, pieces = (whole.length + step - 1) / step;
		char name[BG_NAME_MAX + 1];

		/* A prime larger than the count visits every piece once. */
		for (size_t i = 0; i < pieces; i++) {
			size_t from = (i * 7919 + round) % pieces * step, to = from + step;
			struct quic_bytes frames =
				quic_from_hex("0001020500010001020305000000010203");

			quic_put_crypto(&frames, &whole, from,
					to < whole.length ? to : whole.length);
			assert_int_equal(
				bg_quic_hello_add(hello, frames.bytes, frames.length, name),
				i + 1 < pieces ? BG_HELLO_INCOMPLETE : BG_HELLO_NAMED);
		}
		assert_string_equal(name, "www.listed.example");
	}
}

static enum bg_hello_state state_after(struct quic_bytes frames)
{
	struct bg_quic_hello hello = {0};
	char name[BG_NAME_MAX + 1];

	return bg_quic_hello_add(&hello, frames.bytes, frames.length, name);
}

static void test_hellos_without_a_name(void **state bg_unused)
{
	struct quic_bytes nameless = quic_hello(NULL, 10), frames = {0};

	quic_put_crypto(&frames, &nameless, 0, nameless.length);
	assert_int_equal(state_after(frames), BG_HELLO_NAMELESS);
	assert_int_equal(state_after(quic_from_hex(server_frames)), BG_HELLO_MALFORMED);
	assert_int_equal(state_after(quic_from_hex("06ffffffffffffffff0141")), BG_HELLO_INCOMPLETE);
	assert_int_equal(state_after(quic_from_hex("0600ffffffffffffffff")), BG_HELLO_INCOMPLETE);
	assert_int_equal(state_after(quic_from_hex("020000ffffffffffffffff")), BG_HELLO_INCOMPLETE);
}

static uint32_t count_finding(void *context, const struct bg_quic_finding *finding)
{
	*(size_t *)context += finding->result == BG_QUIC_NAMED;
	return BG_QUIC_APPLIED | (finding->handshake % 2 ? bg_verdict_of(BG_DROP, false, 3, 3) : 0);
}

static void check_frame(void *context bg_unused, const struct bg_quic_frame *frame)
{
	assert_in_range(frame->length, ETH_HLEN + 28, 1500);
}

/* With `damage`, that many bytes of the frame are changed at random. */
static void offer(struct bg_quic_tracker *tracker, uint16_t port, const struct quic_bytes *datagram,
		  int damage)
{
	const struct frame *frame =
		frame_of("192.0.2.1", "198.51.100.1", .payload = datagram->bytes,
			 .payload_length = datagram->length);
	bg_autofree struct bg_quic_record *record = malloc(sizeof(*record) + frame->length);

	*record = (struct bg_quic_record){.key.client_port = port,
					  .handshake = port,
					  .time = 1,
					  .length = frame->length,
					  .network = frame->network,
					  .transport = frame->transport,
					  .flags = BG_QUIC_QUEUED};
	memcpy(record->frame, frame->bytes, frame->length);
	for (int i = 0; i < damage; i++)
		record->frame[random() % 80] = random();
	bg_quic_tracker_take(tracker, record, sizeof(*record) + frame->length);
}

static void test_unfinished_hellos_are_bounded(void **state bg_unused)
{
	struct bg_quic_packet header = {.version = BG_QUIC_V1, .destination = vector_id};
	struct quic_bytes hello = quic_hello("a.example", 1500), halves[2] = {0};
	size_t named = 0;
	struct bg_quic_tracker *tracker =
		bg_quic_tracker_new((struct bg_quic_actions){count_finding, {check_frame, &named}});

	for (size_t half = 0; half < 2; half++) {
		struct quic_bytes frames = {0};

		quic_put_crypto(&frames, &hello, half * 800, half ? hello.length : 800);
		quic_put_initial(&halves[half], &header, &vector_id, frames, 1200);
	}
	for (uint16_t port = 1; port <= 5000; port++)
		offer(tracker, port, &halves[0], 0);
	assert_in_range(bg_quic_tracker_count(tracker, BG_QUIC_COUNT_EVICTED), 5000 - 1024, 4100);
	offer(tracker, 5000, &halves[1], 0);
	assert_int_equal(named, 1);
	assert_int_equal(bg_quic_tracker_count(tracker, BG_QUIC_COUNT_RELEASED), 2);

	bg_quic_tracker_expire(tracker, 1 + BG_QUIC_VERDICT_NS);
	assert_int_equal(bg_quic_tracker_count(tracker, BG_QUIC_COUNT_EVICTED) +
				 bg_quic_tracker_count(tracker, BG_QUIC_COUNT_ABANDONED),
			 4999);
	assert_int_equal(bg_quic_tracker_count(tracker, BG_QUIC_COUNT_DISCARDED), 4999);

	srandom(2);
	for (int i = 0; i < 5000; i++)
		offer(tracker, 1 + random() % 500, &halves[random() % 2], random() % 3);
	assert_true(named > 100);
	bg_quic_tracker_free(tracker);
}

/* Firefox starts as high as 1,024, and shortens its numbers once the server acknowledges one. */
static void test_shortened_packet_numbers(void **state bg_unused)
{
	/* Thirds of a hello, numbered 1022 in two bytes and then 1025 and 1023 in one. */
	static const char *const packets[] = {
		"c100000001088394c8f03e5157080000402b416fb0d5de378742fa15ad8ebbfd48cf95d24e87b377"
		"9bee7dc0dcd17cde69b95b2ac898c018d9c841c273",
		"cb00000001088394c8f03e5157080000402a28e291b09853e6e0cd02b18e12f8c0911cc81a4aca15"
		"b38f3d9968414d01ff93e4dcf296a7ceca386d87",
		"c100000001088394c8f03e51570800004029d530ebcad4cd0b855376e2ec1e47421b8e070ed3d8c4"
		"02e2a85b0961e59261a6d737fc8d7420d12de4",
	};
	size_t named = 0;
	struct bg_quic_tracker *tracker =
		bg_quic_tracker_new((struct bg_quic_actions){count_finding, {check_frame, &named}});

	for (size_t i = 0; i < bg_count_of(packets); i++) {
		struct quic_bytes datagram = quic_from_hex(packets[i]);

		offer(tracker, 2, &datagram, 0);
	}
	assert_int_equal(named, 1);
	assert_int_equal(bg_quic_tracker_count(tracker, BG_QUIC_COUNT_RELEASED), 3);
	bg_quic_tracker_free(tracker);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_published_vectors),
		cmocka_unit_test(test_any_change_fails_to_open),
		cmocka_unit_test(test_hello_in_shuffled_pieces),
		cmocka_unit_test(test_hellos_without_a_name),
		cmocka_unit_test(test_unfinished_hellos_are_bounded),
		cmocka_unit_test(test_shortened_packet_numbers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
