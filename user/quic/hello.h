/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Puts a ClientHello together from the CRYPTO frames of decrypted Initials, in any order. */

#include <stdint.h>

#include "datapath/base/types.h"

enum { BG_QUIC_HELLO_MAX = 16384 };

enum bg_hello_state {
	BG_HELLO_INCOMPLETE,
	BG_HELLO_NAMED,
	BG_HELLO_NAMELESS,
	BG_HELLO_MALFORMED,
	/* The name is not within BG_QUIC_HELLO_MAX bytes. */
	BG_HELLO_TOO_LONG,
};

/* Zero is empty. */
struct bg_quic_hello {
	/* How many bytes from the start have all come. */
	size_t whole;
	uint8_t arrived[BG_QUIC_HELLO_MAX / 8];
	uint8_t bytes[BG_QUIC_HELLO_MAX];
};

/* Takes one packet's frames. The name is as bg_hello_server_name() gives it. */
enum bg_hello_state bg_quic_hello_add(struct bg_quic_hello *hello, const uint8_t *frames,
				      size_t length, char name[BG_NAME_MAX + 1]);
