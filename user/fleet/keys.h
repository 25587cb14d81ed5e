/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Ed25519 keys, and the signed envelope that a fleet's manifest travels in. */

#include "base/array.h"
#include "base/buffer.h"
#include "base/span.h"
#include "model/fleet.h"
#include "store/segment.h"

struct bg_public_key {
	uint8_t bytes[BG_KEY_BYTES];
};

struct bg_signing_key {
	uint8_t secret[BG_KEY_BYTES];
	struct bg_public_key public;
};

typedef bg_array(struct bg_public_key) bg_trusted_keys;

struct bg_key_text {
	char text[sizeof(BG_PUBLIC_KEY_PREFIX) + 2 * (size_t)BG_KEY_BYTES];
};

/* "ed25519:" and 64 hex digits. The message never repeats the text, which may be a secret. */
int bg_public_key_parse(struct bg_public_key *key, const char *text, struct bg_error *err);
struct bg_key_text bg_public_key_format(const struct bg_public_key *key);
bool bg_key_is_trusted(const bg_trusted_keys *trusted, const struct bg_public_key *key);

void bg_signing_key_generate(struct bg_signing_key *key);
/* Never replaces a file. */
int bg_signing_key_save(const struct bg_signing_key *key, const char *path, struct bg_error *err);
int bg_signing_key_load(struct bg_signing_key *key, const char *path, struct bg_error *err);
void bg_signing_key_wipe(struct bg_signing_key *key);

/* Appends the signature, a format mark, the signer and the body. */
void bg_signed_message_seal(struct bg_buffer *out, const struct bg_signing_key *key,
			    struct bg_span body);
/* -EPROTO if the envelope is that of a later release. */
int bg_signed_message_open(struct bg_span envelope, const bg_trusted_keys *trusted,
			   struct bg_span *body, struct bg_error *err);
/* Who claims to have signed it. The key is zero if the envelope is too short. */
struct bg_public_key bg_signed_message_signer(struct bg_span envelope);

/* SHA-256 of `after`, unless that is NULL, and then of the bytes. */
struct bg_digest bg_digest_of(const struct bg_digest *after, struct bg_span bytes);

static inline struct bg_span bg_buffer_span(struct bg_buffer *buffer)
{
	const char *start = bg_buffer_string(buffer);

	return (struct bg_span){start, start + (start == buffer->data ? buffer->length : 0)};
}
