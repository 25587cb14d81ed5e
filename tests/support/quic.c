/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "support/quic.h"

#include <stdlib.h>
#include <string.h>

void quic_put(struct quic_bytes *out, const void *bytes, size_t length)
{
	if (out->length + length > sizeof(out->bytes))
		abort();
	if (bytes)
		memcpy(out->bytes + out->length, bytes, length);
	else
		memset(out->bytes + out->length, 0, length);
	out->length += length;
}

static void put16(struct quic_bytes *out, size_t value)
{
	quic_put(out, (uint8_t[]){value >> 8, value}, 2);
}

struct quic_bytes quic_from_hex(const char *hex)
{
	struct quic_bytes out = {0};

	for (; *hex; hex += 2)
		out.bytes[out.length++] = strtoul((char[]){hex[0], hex[1], 0}, NULL, 16);
	return out;
}

struct quic_bytes quic_hello(const char *name, size_t before_name)
{
	size_t extensions = 4 + before_name + (name ? 9 + strlen(name) : 0);
	struct quic_bytes hello = quic_from_hex("0100");

	put16(&hello, 43 + extensions);
	put16(&hello, 0x0303);
	quic_put(&hello, NULL, 32);
	quic_put(&hello, "\0\0\2\x13\1\1\0", 7);
	put16(&hello, extensions);
	put16(&hello, 21);
	put16(&hello, before_name);
	quic_put(&hello, NULL, before_name);
	if (name) {
		put16(&hello, 0);
		put16(&hello, 5 + strlen(name));
		put16(&hello, 3 + strlen(name));
		quic_put(&hello, NULL, 1);
		put16(&hello, strlen(name));
		quic_put(&hello, name, strlen(name));
	}
	return hello;
}

void quic_put_crypto(struct quic_bytes *frames, const struct quic_bytes *hello, size_t from,
		     size_t to)
{
	quic_put(frames, "\6", 1);
	put16(frames, 0x4000 | from);
	put16(frames, 0x4000 | (to - from));
	quic_put(frames, hello->bytes + from, to - from);
}

void quic_put_initial(struct quic_bytes *datagram, const struct bg_quic_packet *header,
		      const struct bg_quic_id *first, struct quic_bytes frames, size_t size)
{
	struct bg_quic_keys keys = bg_quic_initial_keys(header->version, first, false);
	size_t overhead = BG_QUIC_OVERHEAD - 2 * BG_QUIC_ID_MAX + header->destination.length +
			  header->source.length;
	uint8_t packet[sizeof(frames.bytes) + BG_QUIC_OVERHEAD];

	quic_put(&frames, NULL, size - overhead - frames.length);
	quic_put(datagram, packet,
		 bg_quic_seal(&keys, header, 2, frames.bytes, frames.length, packet));
}

void quic_put_opaque(struct quic_bytes *datagram, const struct bg_quic_packet *header,
		     enum bg_quic_type type, size_t payload)
{
	quic_put(datagram, &(uint8_t){0xc0 | (type + (header->version == BG_QUIC_V2)) << 4}, 1);
	put16(datagram, header->version >> 16);
	put16(datagram, header->version);
	quic_put(datagram, &header->destination, 1 + header->destination.length);
	quic_put(datagram, &header->source, 1 + header->source.length);
	quic_put(datagram, NULL, type == BG_QUIC_INITIAL);
	put16(datagram, 0x4000 | payload);
	for (size_t i = 0; i < payload; i++)
		quic_put(datagram, &(uint8_t){bg_mix(i) >> 56}, 1);
}
