/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/digest.h"

#include <nettle/version.h>

#if NETTLE_VERSION_MAJOR < 4
#define finish(function, context, size, out) function(context, size, out)
#else
#define finish(function, context, size, out) function(context, out)
#endif

void bg_sha256(uint8_t out[SHA256_DIGEST_SIZE], const void *prefix, size_t prefix_length,
	       const void *bytes, size_t length)
{
	struct sha256_ctx hash;

	sha256_init(&hash);
	sha256_update(&hash, prefix_length, prefix);
	sha256_update(&hash, length, bytes);
	finish(sha256_digest, &hash, SHA256_DIGEST_SIZE, out);
}

void bg_hmac_sha256_finish(struct hmac_sha256_ctx *hmac, uint8_t out[SHA256_DIGEST_SIZE])
{
	finish(hmac_sha256_digest, hmac, SHA256_DIGEST_SIZE, out);
}

void bg_gcm_aes128_finish(struct gcm_aes128_ctx *gcm, uint8_t tag[GCM_DIGEST_SIZE])
{
	finish(gcm_aes128_digest, gcm, GCM_DIGEST_SIZE, tag);
}
