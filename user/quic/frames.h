/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The link-layer frames that the daemon sends: datagrams that were queued, and refusals. */

#include "quic/packet.h"

struct bg_quic_frame {
	const uint8_t *bytes;
	size_t length;
	uint32_t ifindex;
	/* The outermost EtherType. */
	uint16_t type;
	/* It is to arrive on the link, not to leave by it. */
	bool inward;
	/* Its headers are those that XDP saw. */
	bool from_xdp;
};

struct bg_quic_sender {
	void (*send)(void *context, const struct bg_quic_frame *frame);
	void *context;
};

static inline const uint8_t *bg_quic_payload(const struct bg_quic_record *record)
{
	return record->frame + record->transport + BG_UDP_HEADER;
}

static inline size_t bg_quic_payload_length(const struct bg_quic_record *record)
{
	return record->length - record->transport - BG_UDP_HEADER;
}

/* Whether `size` bytes hold a record whose offsets are in order. */
bool bg_quic_record_is_sound(const struct bg_quic_record *record, size_t size);

/* Sends a queued frame on its way, cut into datagrams and with its checksums finished. */
void bg_quic_release(const struct bg_quic_sender *sender, const struct bg_quic_record *record);

/*
 * Sends the client of the record's connection an Initial that closes it. `header` has the version
 * and ids, and `keys` are the server's.
 */
void bg_quic_refuse(const struct bg_quic_sender *sender, const struct bg_quic_record *record,
		    const struct bg_quic_keys *keys, const struct bg_quic_packet *header);
