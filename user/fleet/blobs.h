/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * Blobs in the store. Chunk N is one zstd frame under the key "PART.SERIAL.NAME.N", where PART is
 * "lists" or "holds". A blob is stored for the serial that its part is about to reach, and a
 * manifest may take it up only on reaching exactly that serial. So a blob whose serial has passed
 * and which the manifest does not name can never be named again, and collecting it races with no
 * publisher.
 */

#include "fleet/broker.h"
#include "fleet/manifest.h"

#define BG_HOW_TO_REPAIR "'bloomgate fleet repair' on an up-to-date publisher puts its state back"

/* How long a publisher goes on trying through an outage. An election takes up to ten seconds. */
enum { BG_PUBLISH_PATIENCE_MS = 20000 };

/* Whether to try again after `rc`, for work that began at `since` on the boot clock. It pauses. */
bool bg_should_retry(int rc, int64_t since);

/* `digest` may be NULL, if the caller does not have it. */
int bg_blob_store(struct bg_blob *blob, struct bg_broker *broker, const char *part, uint64_t serial,
		  struct bg_span bytes, const struct bg_digest *digest, struct bg_error *err);
/* Appends the bytes, checked against the digest. */
int bg_blob_load(const struct bg_blob *blob, struct bg_broker *broker, const char *part,
		 struct bg_buffer *out, struct bg_error *err);
/* Writes the bytes, and leaves the digest to whoever opens the file. */
int bg_blob_save(const struct bg_blob *blob, struct bg_broker *broker, const char *part, int fd,
		 struct bg_error *err);
/* Appends exactly `size` bytes, whatever the frame claims. */
int bg_chunk_unpack(struct bg_buffer *out, struct bg_span chunk, size_t size, struct bg_error *err);

/* Whether every chunk of the blob is among those from bg_broker_list_chunks(). */
bool bg_blob_is_stored(const struct bg_blob *blob, const char *part, const json_t *chunks);

/* Adds the blob to an object of those to keep. */
void bg_blob_keep(json_t *kept, const struct bg_blob *blob);
/* Removes the part's other blobs up to `serial`. */
int bg_blobs_collect(struct bg_broker *broker, const char *part, uint64_t serial, json_t *kept,
		     struct bg_error *err);
