/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "support/messages.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "datapath/base/gate.h"

enum { DNS_POINTER = 0xc000, DNS_HEADER = 12, TYPE_A = 1, TYPE_CNAME = 5, EXTENSION_SIZE = 120 };

void message_add(struct message *message, const void *bytes, size_t length)
{
	assert(message->length + length <= MESSAGE_MAX);
	memcpy(message->bytes + message->length, bytes, length);
	message->length += length;
}

void message_add_text(struct message *message, const char *text)
{
	message_add(message, text, strlen(text));
}

void message_add_number(struct message *message, uint64_t number, int size)
{
	while (size--)
		message_add(message, &(uint8_t){number >> 8 * size}, 1);
}

/* Fills in a length that was left open and ends at `start`. */
static void close_length(struct message *message, size_t start, int size)
{
	for (int i = 0; i < size; i++)
		message->bytes[start - 1 - i] = (message->length - start) >> 8 * i;
}

static size_t open_length(struct message *message, int size)
{
	message_add_number(message, 0, size);
	return message->length;
}

/* Ends in a pointer where the name ends as `question` does, which follows the header. */
static void add_dns_name(struct message *message, const char *name, const char *question)
{
	for (size_t length; *name; name += length + !!name[length]) {
		size_t left = strlen(name), whole = question ? strlen(question) : 0;

		if (question && left <= whole && !strcmp(question + whole - left, name) &&
		    (left == whole || question[whole - left - 1] == '.')) {
			message_add_number(message, DNS_POINTER | (DNS_HEADER + whole - left), 2);
			return;
		}
		length = strcspn(name, ".");
		message_add_number(message, length, 1);
		for (size_t i = 0; i < length; i++)
			message_add_number(message, name[i] == '|' ? '.' : name[i], 1);
	}
	message_add_number(message, 0, 1);
}

static void add_dns_start(struct message *message, uint16_t flags, uint16_t answers,
			  const char *name, uint16_t type)
{
	message_add_number(message, 0x1234, 2);
	message_add_number(message, flags, 2);
	message_add_number(message, 1, 2);
	message_add_number(message, answers, 2);
	message_add_number(message, 0, 4);
	add_dns_name(message, name, NULL);
	message_add_number(message, (uint32_t)type << 16 | 1, 4);
}

void add_dns_query(struct message *message, const char *name, uint16_t type)
{
	add_dns_start(message, 0x0100, 0, name, type);
}

void add_dns_answer(struct message *message, const char *question, uint16_t type,
		    const char *const *chain)
{
	size_t links = 0;

	while (chain[links])
		links++;
	add_dns_start(message, 0x8180, links + 1, question, type);
	for (size_t i = 0; i <= links; i++) {
		size_t data;

		add_dns_name(message, i ? chain[i - 1] : question, question);
		message_add_number(message, (chain[i] ? TYPE_CNAME : TYPE_A) << 16 | 1, 4);
		message_add_number(message, 60, 4);
		data = open_length(message, 2);
		if (chain[i])
			add_dns_name(message, chain[i], question);
		else
			message_add_number(message, 0xc0000201, 4);
		close_length(message, data, 2);
	}
}

void add_dns_over_tcp(struct message *message, const struct message *dns)
{
	message_add_number(message, dns->length, 2);
	message_add(message, dns->bytes, dns->length);
}

static void add_noise(struct message *message, size_t length)
{
	while (length--)
		message_add_number(message, random_below(256), 1);
}

static void add_extensions(struct message *message, size_t total)
{
	for (size_t size; total >= 4; total -= 4 + size) {
		size = MIN(total - 4, EXTENSION_SIZE);
		message_add_number(message, (100 + total) << 16 | size, 4);
		add_noise(message, size);
	}
}

void add_hello(struct message *message, const char *name, size_t before, size_t after)
{
	size_t body, extensions;

	message_add_number(message, 1, 1);
	body = open_length(message, 3);
	message_add_number(message, 0x0303, 2);
	add_noise(message, 32);
	message_add_number(message, 32, 1);
	add_noise(message, 32);
	message_add_number(message, 32, 2);
	add_noise(message, 32);
	message_add_number(message, 0x0100, 2);
	extensions = open_length(message, 2);
	add_extensions(message, before);
	if (name) {
		message_add_number(message, strlen(name) + 5, 4);
		message_add_number(message, strlen(name) + 3, 2);
		message_add_number(message, strlen(name), 3);
		message_add_text(message, name);
	}
	add_extensions(message, after);
	close_length(message, extensions, 2);
	close_length(message, body, 3);
}

void add_records(struct message *message, const struct message *handshake, size_t size)
{
	for (size_t at = 0; at < handshake->length; at += size) {
		size_t length = MIN(size, handshake->length - at);

		message_add_number(message, 0x1603010000 | length, 5);
		message_add(message, handshake->bytes + at, length);
	}
}

struct message *text_message(const char *text)
{
	static struct message message;

	message.length = 0;
	message_add_text(&message, text);
	return &message;
}

struct message *dns_query(const char *name)
{
	static struct message message;

	message.length = 0;
	add_dns_query(&message, name, TYPE_A);
	return &message;
}

struct message *tls_hello(const char *name, size_t before, size_t after)
{
	static struct message hello, message;

	hello.length = message.length = 0;
	add_hello(&hello, name, before, after);
	add_records(&message, &hello, 1 << 14);
	return &message;
}

struct message *http_get(const char *host, const char *path)
{
	static struct message message;

	message.length = snprintf(
		(char *)message.bytes, MESSAGE_MAX,
		"GET %s HTTP/1.1\r\nHost: %s\r\nUser-Agent: curl/7.88.1\r\nAccept: */*\r\n\r\n",
		path, host);
	return &message;
}

uint32_t random_below(uint32_t limit)
{
	static uint64_t counter;

	return bg_scale(bg_mix(++counter), limit);
}
