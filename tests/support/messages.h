/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Builds DNS messages and TLS hellos. */

#include <stddef.h>
#include <stdint.h>

enum { MESSAGE_MAX = 40000 };

struct message {
	uint8_t bytes[MESSAGE_MAX];
	size_t length;
};

void message_add(struct message *message, const void *bytes, size_t length);
void message_add_text(struct message *message, const char *text);
/* Big-endian. */
void message_add_number(struct message *message, uint64_t number, int size);

/* These append. In a DNS name, "|" stands for a dot inside a label. */
void add_dns_query(struct message *message, const char *name, uint16_t type);
/* The chain is a list of CNAME targets that ends with NULL. Names are compressed. */
void add_dns_answer(struct message *message, const char *question, uint16_t type,
		    const char *const *chain);
/* With its length in front, as over TCP. */
void add_dns_over_tcp(struct message *message, const struct message *dns);

/* A bare hello, with extensions of about `before` bytes and `after` bytes around any name. */
void add_hello(struct message *message, const char *name, size_t before, size_t after);
/* Cuts a handshake message into records of at most `size` bytes. */
void add_records(struct message *message, const struct message *handshake, size_t size);

/* Valid until the next call of the same function. */
struct message *text_message(const char *text);
struct message *dns_query(const char *name);
struct message *tls_hello(const char *name, size_t before, size_t after);
struct message *http_get(const char *host, const char *path);

/* A number below `limit`, from a sequence that is the same in every run. */
uint32_t random_below(uint32_t limit);
