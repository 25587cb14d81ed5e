/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fleet/keys.h"

#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/eddsa.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

#define SECRET_PREFIX "bloomgate-secret-key-1:"
#define ENVELOPE_MARK "BGFLEET1"

/* The signature covers all that follows it. */
struct envelope {
	uint8_t signature[ED25519_SIGNATURE_SIZE];
	char mark[sizeof(ENVELOPE_MARK) - 1];
	struct bg_public_key signer;
};

static bool parse_key(uint8_t out[BG_KEY_BYTES], struct bg_span text, const char *prefix)
{
	struct base16_decode_ctx decoder;
	size_t length;

	base16_decode_init(&decoder);
	return bg_span_take(&text, prefix) && bg_span_length(text) == 2 * (size_t)BG_KEY_BYTES &&
	       base16_decode_update(&decoder, &length, out, bg_span_length(text), text.at) &&
	       length == BG_KEY_BYTES;
}

int bg_public_key_parse(struct bg_public_key *key, const char *text, struct bg_error *err)
{
	parse_key(key->bytes, bg_span_of(text), BG_PUBLIC_KEY_PREFIX);
	return bg_public_key_check(text, err);
}

struct bg_key_text bg_public_key_format(const struct bg_public_key *key)
{
	struct bg_key_text out = {BG_PUBLIC_KEY_PREFIX};

	bg_format_hex(out.text + strlen(BG_PUBLIC_KEY_PREFIX), key->bytes, BG_KEY_BYTES);
	return out;
}

bool bg_key_is_trusted(const bg_trusted_keys *trusted, const struct bg_public_key *key)
{
	bg_array_each(each, trusted)
		if (!memcmp(each, key, sizeof(*key)))
			return true;
	return false;
}

void bg_signing_key_generate(struct bg_signing_key *key)
{
	bg_random_bytes(key->secret, sizeof(key->secret));
	ed25519_sha512_public_key(key->public.bytes, key->secret);
}

int bg_signing_key_save(const struct bg_signing_key *key, const char *path, struct bg_error *err)
{
	bg_autoclose int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	char text[sizeof(SECRET_PREFIX) + 2 * (size_t)BG_KEY_BYTES] = SECRET_PREFIX;
	int rc;

	if (fd < 0)
		return bg_fail_errno(err, "cannot create %s", path);
	bg_format_hex(text + strlen(SECRET_PREFIX), key->secret, BG_KEY_BYTES);
	text[sizeof(text) - 1] = '\n';
	rc = bg_write_all(fd, text, sizeof(text), path, err);
	explicit_bzero(text, sizeof(text));
	if (!rc && fsync(fd))
		rc = bg_fail_errno(err, "cannot write %s", path);
	if (rc)
		unlink(path);
	return rc;
}

int bg_signing_key_load(struct bg_signing_key *key, const char *path, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer text = {0};
	int rc = bg_read_file(path, &text, 4096, err);

	if (!rc && !parse_key(key->secret, bg_span_trim(bg_buffer_span(&text)), SECRET_PREFIX))
		rc = bg_fail(err, -EINVAL, "%s is not a key made by 'bloomgate fleet keygen'",
			     path);
	if (text.data)
		explicit_bzero(text.data, text.length);
	if (!rc)
		ed25519_sha512_public_key(key->public.bytes, key->secret);
	return rc;
}

void bg_signing_key_wipe(struct bg_signing_key *key)
{
	explicit_bzero(key, sizeof(*key));
}

void bg_signed_message_seal(struct bg_buffer *out, const struct bg_signing_key *key,
			    struct bg_span body)
{
	struct envelope envelope = {.signer = key->public};
	size_t start = out->length;
	uint8_t *signature;

	memcpy(envelope.mark, ENVELOPE_MARK, sizeof(envelope.mark));
	bg_buffer_append(out, &envelope, sizeof(envelope));
	bg_buffer_append(out, body.at, bg_span_length(body));
	if (out->failed)
		return;
	signature = (uint8_t *)out->data + start;
	ed25519_sha512_sign(key->public.bytes, key->secret,
			    out->length - start - ED25519_SIGNATURE_SIZE,
			    signature + ED25519_SIGNATURE_SIZE, signature);
}

int bg_signed_message_open(struct bg_span bytes, const bg_trusted_keys *trusted,
			   struct bg_span *body, struct bg_error *err)
{
	const struct envelope *envelope = (const struct envelope *)bytes.at;

	/* The mark ends with its version. */
	if (bg_span_length(bytes) < sizeof(*envelope) ||
	    memcmp(envelope->mark, ENVELOPE_MARK, sizeof(envelope->mark) - 1) != 0)
		return bg_fail(err, -EBADMSG, "it is not a signed manifest");
	if (memcmp(envelope->mark, ENVELOPE_MARK, sizeof(envelope->mark)) != 0)
		return bg_fail(err, -EPROTO, "its signature needs a later bloomgate");
	if (!bg_key_is_trusted(trusted, &envelope->signer))
		return bg_fail(err, -EKEYREJECTED, "it is signed by %s, which is not a trusted key",
			       bg_public_key_format(&envelope->signer).text);
	if (!ed25519_sha512_verify(
		    envelope->signer.bytes, bg_span_length(bytes) - ED25519_SIGNATURE_SIZE,
		    (const uint8_t *)bytes.at + ED25519_SIGNATURE_SIZE, envelope->signature))
		return bg_fail(err, -EKEYREJECTED, "its signature is wrong");
	*body = (struct bg_span){bytes.at + sizeof(*envelope), bytes.end};
	return 0;
}

struct bg_public_key bg_signed_message_signer(struct bg_span bytes)
{
	if (bg_span_length(bytes) < sizeof(struct envelope))
		return (struct bg_public_key){0};
	return ((const struct envelope *)bytes.at)->signer;
}

struct bg_digest bg_digest_of(const struct bg_digest *after, struct bg_span bytes)
{
	uint8_t sum[SHA256_DIGEST_SIZE];
	const char *prefix = after ? after->hex : "";
	struct bg_digest digest;

	bg_sha256(sum, prefix, strlen(prefix), bytes.at, bg_span_length(bytes));
	bg_format_hex(digest.hex, sum, sizeof(sum));
	return digest;
}
