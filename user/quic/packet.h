/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The long-header packets of a datagram, and the protection of Initials (RFC 9001 and 9369). */

#include <stdint.h>

#include "datapath/parse/quic.h"

struct bg_quic_id {
	uint8_t length;
	uint8_t bytes[BG_QUIC_ID_MAX];
};

struct bg_quic_packet {
	const uint8_t *bytes;
	size_t length;
	/* Where the packet number is. */
	size_t number_at;
	uint32_t version;
	enum bg_quic_type type;
	struct bg_quic_id destination, source;
};

/*
 * Steps through a UDP payload, starting from a zeroed packet. The payload may be several datagrams
 * that offload has not yet cut apart. False after the last.
 */
bool bg_quic_next_packet(const uint8_t *payload, size_t length, struct bg_quic_packet *packet);

struct bg_quic_keys {
	uint8_t key[16], iv[12], header_key[16];
	/* One past the largest packet number that they have opened. */
	uint64_t next_number;
};

/* `first` is the destination of the client's first Initial. */
struct bg_quic_keys bg_quic_initial_keys(uint32_t version, const struct bg_quic_id *first,
					 bool of_server);

/* Decrypts an Initial into `frames`, which has room for the whole packet. False if it is forged. */
bool bg_quic_open(struct bg_quic_keys *keys, const struct bg_quic_packet *packet, uint8_t *frames,
		  size_t *length);

/* What an Initial without a token adds to its frames, at most. */
enum { BG_QUIC_OVERHEAD = 7 + 2 * BG_QUIC_ID_MAX + 3 + 4 + 16 };

/* Writes an Initial with the version and ids of `header`. Returns its length. */
size_t bg_quic_seal(const struct bg_quic_keys *keys, const struct bg_quic_packet *header,
		    uint32_t number, const uint8_t *frames, size_t length, uint8_t *out);
