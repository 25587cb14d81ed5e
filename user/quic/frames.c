/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "quic/frames.h"

#include <endian.h>
#include <string.h>

enum {
	VLAN_TAG = 4,
	FRAME_CONNECTION_CLOSE = 0x1c,
	CONNECTION_REFUSED = 2,
	/* Above any that the real server has used. */
	REFUSAL_NUMBER = 64,
};

bool bg_quic_record_is_sound(const struct bg_quic_record *record, size_t size)
{
	return size >= sizeof(*record) && record->length <= size - sizeof(*record) &&
	       record->length <= BG_QUIC_FRAME_MAX && record->network < BG_ENVELOPE_NETWORK_MAX &&
	       (!record->network || record->network >= ETH_HLEN) &&
	       record->transport > record->network &&
	       bg_envelope_can_seal(record->key.family, record->transport - record->network) &&
	       record->transport < BG_ENVELOPE_TRANSPORT_MAX &&
	       record->length > record->transport + BG_UDP_HEADER;
}

static uint16_t udp_checksum(struct bg_envelope *envelope, const uint8_t *payload, size_t length)
{
	uint32_t sum = bg_envelope_pseudo_sum(envelope, BG_UDP_HEADER + length);

	sum = bg_sum_words(bg_envelope_transport(envelope), BG_UDP_CHECKSUM_AT / 2, sum);
	sum = bg_sum_words(payload, length / 2, sum);
	return bg_finish_sum(sum + (length % 2 ? payload[length - 1] << 8 : 0));
}

/* Sends a payload under the record's headers, the way that the record went or back. */
static void send_datagram(const struct bg_quic_sender *sender, const struct bg_quic_record *record,
			  bool back, const uint8_t *payload, size_t length)
{
	struct bg_envelope envelope = {record->network, record->transport, record->key.family,
				       IPPROTO_UDP};
	size_t headers = record->transport + BG_UDP_HEADER, before_tag = 0;
	uint8_t bytes[VLAN_TAG + BG_QUIC_FRAME_MAX], *end = bytes;
	struct bg_quic_frame frame = {
		.bytes = bytes,
		.ifindex = record->ifindex,
		.type = record->key.family == BG_IPV4 ? ETH_P_IP : ETH_P_IPV6,
		.inward = back == !!(record->flags & BG_QUIC_EGRESS),
		.from_xdp = record->flags & BG_QUIC_XDP,
	};

	memcpy(envelope.bytes, record->frame, headers);
	if (back && !bg_envelope_is_unicast(&envelope))
		return;
	if (back)
		bg_envelope_reverse(&envelope);
	bg_envelope_seal(&envelope, BG_UDP_HEADER + length);
	bg_put16(bg_envelope_transport(&envelope) + BG_UDP_CHECKSUM_AT,
		 udp_checksum(&envelope, payload, length));
	if (record->network && record->vlan_type) {
		before_tag = offsetof(struct ethhdr, h_proto);
		end = mempcpy(end, envelope.bytes, before_tag);
		end = mempcpy(end, (uint16_t[]){record->vlan_type, htobe16(record->vlan_id)},
			      VLAN_TAG);
	}
	end = mempcpy(end, envelope.bytes + before_tag, headers - before_tag);
	end = mempcpy(end, payload, length);
	frame.length = end - bytes;
	if (record->network)
		frame.type = bg_get16(bytes + offsetof(struct ethhdr, h_proto));
	sender->send(sender->context, &frame);
}

/* XDP is not told the size. The second datagram then starts at the first packet that could. */
static size_t datagram_size(const struct bg_quic_record *record)
{
	const uint8_t *payload = bg_quic_payload(record);
	size_t length = bg_quic_payload_length(record);
	struct bg_quic_packet packet = {0};

	if (record->segment_size)
		return record->segment_size;
	while (record->flags & BG_QUIC_XDP && length > BG_QUIC_UNSEGMENTED_MAX &&
	       bg_quic_next_packet(payload, length, &packet))
		if (packet.bytes - payload >= BG_QUIC_DATAGRAM_MIN)
			return packet.bytes - payload;
	return length;
}

void bg_quic_release(const struct bg_quic_sender *sender, const struct bg_quic_record *record)
{
	size_t length = bg_quic_payload_length(record), size = datagram_size(record);

	for (size_t done = 0; done < length; done += size)
		send_datagram(sender, record, false, bg_quic_payload(record) + done,
			      length - done < size ? length - done : size);
}

void bg_quic_refuse(const struct bg_quic_sender *sender, const struct bg_quic_record *record,
		    const struct bg_quic_keys *keys, const struct bg_quic_packet *header)
{
	static const uint8_t frames[] = {FRAME_CONNECTION_CLOSE, CONNECTION_REFUSED, 0, 0};
	uint8_t packet[BG_QUIC_OVERHEAD + sizeof(frames)];
	size_t length = bg_quic_seal(keys, header, REFUSAL_NUMBER, frames, sizeof(frames), packet);
	bool back = !(record->flags & BG_QUIC_FROM_SERVER);

	if (!back || length <= bg_quic_payload_length(record))
		send_datagram(sender, record, back, packet, length);
}
