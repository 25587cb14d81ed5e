/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* The kernel's name parsers on damaged input, compiled for the host and run under sanitizers. */

#include "base/buffer.h"
#include "base/scope.h"
#include "datapath/parse/fast_path.h"
#include "support/messages.h"
#include "support/rig.h"

enum { ROUNDS = 30000, SEED = 0x5eed };

static struct bg_reader reader;

/* Mostly with bytes that mean something to some parser. */
static void damage(struct message *message)
{
	static const char telling[] = "\r\n\r\n :./-hH0\0\1\3\x16\x2c\x2d\x3f\xc0\xff";

	for (int edits = random_below(4); edits--;) {
		size_t at = random_below(message->length);
		uint8_t byte = random_below(4) ? telling[random_below(sizeof(telling) - 1)]
					       : (char)random_below(256);

		if (random_below(4)) {
			message->bytes[at] = byte;
		} else if (random_below(4)) {
			memmove(message->bytes + at + 1, message->bytes + at,
				message->length++ - at);
			message->bytes[at] = byte;
		} else {
			message->length = at + 1;
		}
	}
}

static const char *random_name(void)
{
	static const char *const names[] = {"a.test", "www.Example.org", "abcdefg.abcdefgh.test",
					    "a.b.c.d.e.f.g.h", "a-long-label-of-many-letters.test"};

	return names[random_below(bg_count_of(names))];
}

static struct message *random_stream(void)
{
	static const char *const tails[] = {
		"Accept: */*\r\n\r\n",
		"\r\n",
		"A: b\r\n\r\n",
		"Accept: a\r\nHost: b.test\r\n\r\n",
		"Content-Length: 4\r\n\r\n\r\n\r\n",
		"Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
		"\r\nGET http://b.test/ HTTP/1.0\r\n\r\n",
	};
	struct message *message;

	if (random_below(2)) {
		message = tls_hello(random_name(), random_below(30), random_below(30));
	} else {
		message = text_message("GET /a?b HTTP/1.1\r\nHost: ");
		message_add_text(message, random_name());
		message_add_text(message, "\r\n");
		message_add_text(message, tails[random_below(bg_count_of(tails))]);
	}
	damage(message);
	return message;
}

/* Finds a line for each name. */
static void read_in_windows(const struct message *message, size_t window, struct bg_buffer *found)
{
	size_t position = 0;

	found->length = 0;
	reader.stream = (struct bg_stream){0};
	for (; position < message->length && bg_stream_is_followed(&reader.stream);
	     position += reader.at) {
		reader.at = 0;
		reader.end = bg_min(window, message->length - position);
		memcpy(reader.window.bytes, message->bytes + position, reader.end);
		for (size_t steps = 0;
		     reader.at < reader.end && bg_stream_is_followed(&reader.stream); steps++) {
			assert_true(steps < 4 * reader.end + 4);
			if (bg_read_stream(&reader) != BG_READ_NAME)
				continue;
			if (bg_trim_host(&reader.message)) {
				bg_buffer_append(found, reader.message.host,
						 reader.message.host_length);
				bg_buffer_puts(found, "\n");
			}
			reader.message.host_length = 0;
		}
	}
}

static void the_size_of_the_window_makes_no_difference(bg_unused void **state)
{
	bg_scoped(bg_buffer_free) struct bg_buffer whole = {0}, pieces = {0};
	int named = 0;

	for (int round = 0; round < ROUNDS; round++) {
		const struct message *message = random_stream();

		read_in_windows(message, BG_BLOCK, &whole);
		read_in_windows(message, 1 + random_below(20), &pieces);
		assert_int_equal(pieces.length, whole.length);
		assert_memory_equal(pieces.data, whole.data, whole.length);
		named += whole.length > 0;
	}
	assert_in_range(named, ROUNDS / 3, ROUNDS - 1);
}

/* Leaves the name in `message`, after checking that its hashes are those of the usual way. */
static bool glance_at(const struct message *payload, bool is_dns, struct bg_message *message)
{
	static struct bg_name_query in_place, copied;
	bg_autofree uint8_t *exact = malloc(payload->length);
	struct bg_view view = {exact, exact + payload->length, payload->length};
	struct bg_name_place place = {0};

	memcpy(exact, payload->bytes, payload->length);
	if (!(is_dns ? bg_fast_find_question(view, &place)
	      : bg_looks_like_hello(bg_word_at(payload->bytes))
		      ? bg_fast_find_hello(view, &place)
		      : bg_fast_find_request(view, &place)) ||
	    !bg_hash_in_place(view, place, &in_place, message, SEED))
		return false;
	bg_hash_suffixes(&copied, message, SEED);
	assert_int_equal(in_place.suffixes, copied.suffixes);
	assert_memory_equal(in_place.suffix, copied.suffix,
			    copied.suffixes * sizeof(*copied.suffix));
	return true;
}

static void a_glance_at_a_stream_misses_nothing(bg_unused void **state)
{
	bg_scoped(bg_buffer_free) struct bg_buffer found = {0};
	static struct bg_message found_fast;
	int agreed = 0;

	for (int round = 0; round < 4 * ROUNDS; round++) {
		const struct message *message = random_stream();

		if (!glance_at(message, false, &found_fast))
			continue;
		read_in_windows(message, BG_BLOCK, &found);
		/* The fast path only ever clears a name, so it may see one where there is none. */
		if (!found.length)
			continue;
		assert_int_equal(found.length, found_fast.host_length + 1);
		assert_memory_equal(found.data, found_fast.host, found_fast.host_length);
		assert_false(reader.stream.flags & BG_STREAM_HAS_BODY);
		agreed++;
	}
	assert_true(agreed > ROUNDS);
}

static int start_dns(struct bg_dns *dns, const struct message *message)
{
	memcpy(reader.message.target.bytes, message->bytes, message->length);
	reader.message.target_length = message->length;
	return bg_dns_start(dns, &reader.message);
}

static void a_glance_at_a_question_finds_the_same_name(bg_unused void **state)
{
	static struct bg_message found_fast;
	int agreed = 0;

	for (int round = 0; round < ROUNDS; round++) {
		struct message *query = dns_query(random_name());
		struct bg_dns dns;

		damage(query);
		if (!glance_at(query, true, &found_fast))
			continue;
		assert_int_equal(start_dns(&dns, query), BG_DNS_NOTHING);
		assert_int_equal(bg_dns_next(&dns, &reader.message), BG_DNS_QUESTION);
		assert_int_equal(reader.message.host_length, found_fast.host_length);
		assert_memory_equal(reader.message.host, found_fast.host, found_fast.host_length);
		assert_int_equal(bg_dns_next(&dns, &reader.message), BG_DNS_END);
		agreed++;
	}
	assert_true(agreed > ROUNDS / 4);
}

static void a_damaged_answer_ends_and_yields_only_names(bg_unused void **state)
{
	static struct message answer;

	for (int round = 0; round < ROUNDS; round++) {
		struct bg_dns dns;
		size_t steps = 0;

		answer.length = 0;
		add_dns_answer(&answer, "www.a.test", 1,
			       (const char *[]){"b.a.test", random_name(), NULL});
		damage(&answer);
		for (int found = start_dns(&dns, &answer); found < BG_DNS_END;
		     found = bg_dns_next(&dns, &reader.message)) {
			assert_true(steps++ < answer.length);
			assert_true(!found || reader.message.host_length <= BG_NAME_MAX);
		}
	}
}

static void a_bare_hello_asks_for_more_until_its_name_is_whole(bg_unused void **state)
{
	static struct message hello;
	char name[BG_NAME_MAX + 1];

	add_hello(&hello, "Www.Example.org.:443", 9000, 0);
	for (size_t length = 0; length < hello.length; length += length < 9000 ? 97 : 1)
		assert_int_equal(bg_hello_server_name(hello.bytes, length, name), BG_READ_ON);
	assert_int_equal(bg_hello_server_name(hello.bytes, hello.length, name), BG_READ_NAME);
	assert_string_equal(name, "www.example.org");
	hello.length = 0;
	add_hello(&hello, NULL, 100, 0);
	assert_int_equal(bg_hello_server_name(hello.bytes, hello.length, name), BG_READ_NO_NAME);
	hello.bytes[0]++;
	assert_int_equal(bg_hello_server_name(hello.bytes, hello.length, name), BG_READ_MALFORMED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_size_of_the_window_makes_no_difference),
		cmocka_unit_test(a_glance_at_a_stream_misses_nothing),
		cmocka_unit_test(a_glance_at_a_question_finds_the_same_name),
		cmocka_unit_test(a_damaged_answer_ends_and_yields_only_names),
		cmocka_unit_test(a_bare_hello_asks_for_more_until_its_name_is_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
