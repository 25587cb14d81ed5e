/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Every call that ends one of Nettle's digests, because Nettle 4 changed their arguments. */

#include <nettle/gcm.h>
#include <nettle/hmac.h>
#include <nettle/sha2.h>

/* Of `prefix`, which may be empty, and then of `bytes`. */
void bg_sha256(uint8_t out[SHA256_DIGEST_SIZE], const void *prefix, size_t prefix_length,
	       const void *bytes, size_t length);

void bg_hmac_sha256_finish(struct hmac_sha256_ctx *hmac, uint8_t out[SHA256_DIGEST_SIZE]);
void bg_gcm_aes128_finish(struct gcm_aes128_ctx *gcm, uint8_t tag[GCM_DIGEST_SIZE]);
