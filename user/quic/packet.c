/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "quic/packet.h"

#include <endian.h>
#include <nettle/aes.h>
#include <nettle/memxor.h>
#include <stdio.h>
#include <string.h>

#include "base/digest.h"

enum { NUMBER_MAX = 4, SALT_SIZE = 20 };

static struct bg_quic_id id_at(const uint8_t *bytes, size_t length)
{
	struct bg_quic_id id = {length};

	memcpy(id.bytes, bytes, length);
	return id;
}

static bool read_packet(const uint8_t *bytes, size_t left, struct bg_quic_packet *packet)
{
	uint8_t window[BG_QUIC_WINDOW] = {0};
	struct bg_quic_header header;
	size_t number_at, end;

	memcpy(window, bytes, left < sizeof(window) ? left : sizeof(window));
	if (!bg_quic_read_header(window, &header) || header.type == BG_QUIC_RETRY ||
	    header.length_at + sizeof(uint64_t) > left)
		return false;
	number_at = header.length_at + bg_quic_number_size(bytes[header.length_at]);
	end = number_at + bg_quic_number(bytes + header.length_at);
	if (end > left)
		return false;
	*packet = (struct bg_quic_packet){
		.bytes = bytes,
		.length = end,
		.number_at = number_at,
		.version = header.version,
		.type = header.type,
		.destination = id_at(bytes + BG_QUIC_DESTINATION_AT, header.destination_length),
		.source = id_at(bytes + header.source_at, header.source_length),
	};
	return true;
}

bool bg_quic_next_packet(const uint8_t *payload, size_t length, struct bg_quic_packet *packet)
{
	const uint8_t *at, *end = payload + length;

	if (!packet->bytes)
		return read_packet(payload, length, packet);
	at = packet->bytes + packet->length;
	if (read_packet(at, end - at, packet))
		return true;
	/* After padding or a short header, the next datagram shows by its version and ids. */
	at = memmem(at, end - at, packet->bytes + 1,
		    BG_QUIC_DESTINATION_AT + packet->destination.length + packet->source.length);
	return at && read_packet(at - 1, end - at + 1, packet);
}

/* HKDF-Expand-Label of TLS 1.3, for outputs of one block. */
static void expand(struct hmac_sha256_ctx *secret, const char *prefix, const char *label,
		   uint8_t *out, size_t size)
{
	uint8_t info[32] = {0, size}, block[SHA256_DIGEST_SIZE];

	info[2] = snprintf((char *)info + 3, sizeof(info) - 3, "tls13 %s %s", prefix, label);
	info[info[2] + 4] = 1;
	hmac_sha256_update(secret, info[2] + 5, info);
	bg_hmac_sha256_finish(secret, block);
	memcpy(out, block, size);
}

struct bg_quic_keys bg_quic_initial_keys(uint32_t version, const struct bg_quic_id *first,
					 bool of_server)
{
	static const uint8_t salts[][SALT_SIZE] = {
		{0x38, 0x76, 0x2c, 0xf7, 0xf5, 0x59, 0x34, 0xb3, 0x4d, 0x17,
		 0x9a, 0xe6, 0xa4, 0xc8, 0x0c, 0xad, 0xcc, 0xbb, 0x7f, 0x0a},
		{0x0d, 0xed, 0xe3, 0xde, 0xf7, 0x00, 0xa6, 0xdb, 0x81, 0x93,
		 0x81, 0xbe, 0x6e, 0x26, 0x9d, 0xcb, 0xf9, 0xbd, 0x2e, 0xd9},
	};
	const char *prefix = version == BG_QUIC_V2 ? "quicv2" : "quic";
	uint8_t secret[SHA256_DIGEST_SIZE];
	struct hmac_sha256_ctx hmac;
	struct bg_quic_keys keys = {0};

	hmac_sha256_set_key(&hmac, SALT_SIZE, salts[version == BG_QUIC_V2]);
	hmac_sha256_update(&hmac, first->length, first->bytes);
	bg_hmac_sha256_finish(&hmac, secret);
	hmac_sha256_set_key(&hmac, sizeof(secret), secret);
	expand(&hmac, of_server ? "server" : "client", "in", secret, sizeof(secret));
	hmac_sha256_set_key(&hmac, sizeof(secret), secret);
	expand(&hmac, prefix, "key", keys.key, sizeof(keys.key));
	expand(&hmac, prefix, "iv", keys.iv, sizeof(keys.iv));
	expand(&hmac, prefix, "hp", keys.header_key, sizeof(keys.header_key));
	return keys;
}

/* `number` points into a packet, whose ciphertext gives the sample. */
static void header_mask(const struct bg_quic_keys *keys, const uint8_t *number,
			uint8_t mask[AES_BLOCK_SIZE])
{
	struct aes128_ctx aes;

	aes128_set_encrypt_key(&aes, keys->header_key);
	aes128_encrypt(&aes, AES_BLOCK_SIZE, mask, number + NUMBER_MAX);
	mask[0] &= 0x0f;
}

/*
 * A client may start from any number, and once acknowledged sends only its low bytes. The whole
 * number is the nearest to the expected one that ends in them.
 */
static uint64_t whole_number(uint64_t expected, const uint8_t *low, size_t size)
{
	uint64_t span = 1ULL << 8 * size, number = 0;
	uint64_t least = expected < span / 2 ? 0 : expected - span / 2 + 1;

	for (size_t i = 0; i < size; i++)
		number = number << 8 | low[i];
	return least + ((number - least) & (span - 1));
}

static void start_cipher(struct gcm_aes128_ctx *gcm, const struct bg_quic_keys *keys,
			 const uint8_t *header, size_t header_size, uint64_t number)
{
	uint8_t nonce[sizeof(keys->iv)];

	memcpy(nonce, keys->iv, sizeof(nonce));
	memxor(nonce + sizeof(nonce) - sizeof(number), &(uint64_t){htobe64(number)},
	       sizeof(number));
	gcm_aes128_set_key(gcm, keys->key);
	gcm_aes128_set_iv(gcm, sizeof(nonce), nonce);
	gcm_aes128_update(gcm, header_size, header);
}

bool bg_quic_open(struct bg_quic_keys *keys, const struct bg_quic_packet *packet, uint8_t *frames,
		  size_t *length)
{
	uint8_t mask[AES_BLOCK_SIZE], tag[GCM_DIGEST_SIZE], *header = frames;
	size_t at = packet->number_at, number_size;
	struct gcm_aes128_ctx gcm;
	uint64_t number;

	if (packet->length < at + NUMBER_MAX + AES_BLOCK_SIZE)
		return false;
	header_mask(keys, packet->bytes + at, mask);
	memcpy(header, packet->bytes, at + NUMBER_MAX);
	header[0] ^= mask[0];
	number_size = (header[0] & 3) + 1;
	memxor(header + at, mask + 1, number_size);
	number = whole_number(keys->next_number, header + at, number_size);
	start_cipher(&gcm, keys, header, at + number_size, number);
	*length = packet->length - at - number_size - sizeof(tag);
	gcm_aes128_decrypt(&gcm, *length, frames, packet->bytes + at + number_size);
	bg_gcm_aes128_finish(&gcm, tag);
	if (memcmp(tag, packet->bytes + packet->length - sizeof(tag), sizeof(tag)))
		return false;
	if (number >= keys->next_number)
		keys->next_number = number + 1;
	return true;
}

size_t bg_quic_seal(const struct bg_quic_keys *keys, const struct bg_quic_packet *header,
		    uint32_t number, const uint8_t *frames, size_t length, uint8_t *out)
{
	uint8_t mask[AES_BLOCK_SIZE], tag[GCM_DIGEST_SIZE], *at = out;
	struct gcm_aes128_ctx gcm;

	*at++ = 0xc0 | (header->version == BG_QUIC_V2) << 4 | (NUMBER_MAX - 1);
	at = mempcpy(at, &(uint32_t){htobe32(header->version)}, 4);
	at = mempcpy(at, &header->destination, 1 + header->destination.length);
	at = mempcpy(at, &header->source, 1 + header->source.length);
	*at++ = 0;
	at = mempcpy(at, &(uint16_t){htobe16(0x4000 | (NUMBER_MAX + length + sizeof(tag)))}, 2);
	memcpy(at, &(uint32_t){htobe32(number)}, NUMBER_MAX);
	start_cipher(&gcm, keys, out, at - out + NUMBER_MAX, number);
	gcm_aes128_encrypt(&gcm, length, at + NUMBER_MAX, frames);
	bg_gcm_aes128_finish(&gcm, tag);
	memcpy(at + NUMBER_MAX + length, tag, sizeof(tag));
	header_mask(keys, at, mask);
	out[0] ^= mask[0];
	memxor(at, mask + 1, NUMBER_MAX);
	return at - out + NUMBER_MAX + length + sizeof(tag);
}
