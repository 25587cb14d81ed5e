/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Builds what QUIC clients send. */

#include "quic/packet.h"

struct quic_bytes {
	uint8_t bytes[8192];
	size_t length;
};

void quic_put(struct quic_bytes *out, const void *bytes, size_t length);
struct quic_bytes quic_from_hex(const char *hex);

/* A ClientHello whose name, if it has one, comes after `before_name` bytes of other extensions. */
struct quic_bytes quic_hello(const char *name, size_t before_name);
/* Appends a CRYPTO frame with bytes `from` to `to` of the hello. */
void quic_put_crypto(struct quic_bytes *frames, const struct quic_bytes *hello, size_t from,
		     size_t to);

/* Appends an Initial of `size` bytes, under the client's keys for `first`. */
void quic_put_initial(struct quic_bytes *datagram, const struct bg_quic_packet *header,
		      const struct bg_quic_id *first, struct quic_bytes frames, size_t size);
/* Appends a packet of any type but Retry, with a payload of noise. */
void quic_put_opaque(struct quic_bytes *datagram, const struct bg_quic_packet *header,
		     enum bg_quic_type type, size_t payload);
