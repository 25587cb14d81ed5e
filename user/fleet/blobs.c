/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fleet/blobs.h"

#include <inttypes.h>
#include <sys/param.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/file.h"

enum { COMPRESSION_LEVEL = 1, OUTAGE_PAUSE_US = 100000, RACE_PAUSE_US = 8000 };

struct key {
	char text[96];
};

static struct key chunk_key(const struct bg_blob *blob, const char *part, uint64_t offset)
{
	struct key key;

	snprintf(key.text, sizeof(key.text), "%s.%" PRIu64 ".%s.%" PRIu64, part, blob->serial,
		 blob->name, offset / blob->chunk_size);
	return key;
}

static size_t chunk_size_at(const struct bg_blob *blob, uint64_t offset)
{
	return MIN(blob->chunk_size, blob->size - offset);
}

bool bg_should_retry(int rc, int64_t since)
{
	uint16_t random;

	if ((rc != -EAGAIN && rc != -EBUSY) || bg_boot_ms() - since > BG_PUBLISH_PATIENCE_MS)
		return false;
	bg_random_bytes(&random, sizeof(random));
	usleep(rc == -EAGAIN ? OUTAGE_PAUSE_US : random % RACE_PAUSE_US);
	return true;
}

static int store_chunk(struct bg_broker *broker, const char *key, const char *bytes, size_t size,
		       struct bg_error *err)
{
	bg_autofree char *packed = malloc(ZSTD_compressBound(size));
	int64_t since = bg_boot_ms();
	size_t length;
	int rc;

	if (!packed)
		return bg_fail_memory(err);
	length = ZSTD_compress(packed, ZSTD_compressBound(size), bytes, size, COMPRESSION_LEVEL);
	if (ZSTD_isError(length))
		return bg_fail(err, -ENOMEM, "cannot compress: %s", ZSTD_getErrorName(length));
	do
		rc = bg_broker_put_chunk(broker, key, (struct bg_span){packed, packed + length},
					 err);
	while (bg_should_retry(rc, since));
	return rc;
}

int bg_blob_store(struct bg_blob *blob, struct bg_broker *broker, const char *part, uint64_t serial,
		  struct bg_span bytes, const struct bg_digest *digest, struct bg_error *err)
{
	size_t room = bg_broker_message_limit(broker) / 2;
	struct bg_blob made = {.serial = serial,
			       .digest = digest ? *digest : bg_digest_of(NULL, bytes),
			       .size = bg_span_length(bytes),
			       .chunk_size = MIN(MAX(room, BG_CHUNK_MIN), BG_CHUNK_MAX)};
	int rc = room ? 0 : bg_fail(err, -EAGAIN, "there is no connection to NATS");

	if (made.size > BG_BLOB_MAX)
		return bg_fail(err, -EFBIG, "a fleet carries nothing larger than 4 GiB");
	bg_random_name(made.name);
	for (uint64_t at = 0; !rc && at < made.size; at += made.chunk_size)
		rc = store_chunk(broker, chunk_key(&made, part, at).text, bytes.at + at,
				 chunk_size_at(&made, at), err);
	if (!rc)
		*blob = made;
	return rc;
}

int bg_chunk_unpack(struct bg_buffer *out, struct bg_span chunk, size_t size, struct bg_error *err)
{
	char *room = bg_buffer_reserve(out, size);

	if (!room)
		return bg_fail_memory(err);
	if (ZSTD_decompress(room, size, chunk.at, bg_span_length(chunk)) != size)
		return bg_fail(err, -EBADMSG, "it does not unpack to its signed size");
	out->length += size;
	return 0;
}

static int load_chunk(const struct bg_blob *blob, struct bg_broker *broker, const char *part,
		      uint64_t offset, struct bg_buffer *out, struct bg_error *err)
{
	struct key key = chunk_key(blob, part, offset);
	bg_autobuffer struct bg_buffer packed = {0};
	int rc = bg_broker_get_chunk(broker, key.text, chunk_size_at(blob, offset), &packed, err)
			 ?: bg_chunk_unpack(out, bg_buffer_span(&packed),
					    chunk_size_at(blob, offset), err);

	if (rc == -ENOENT)
		return bg_fail(err, rc, "the fleet's store lacks chunk %s: " BG_HOW_TO_REPAIR,
			       key.text);
	return rc ? bg_fail_in(err, rc, "chunk %s", key.text) : 0;
}

int bg_blob_load(const struct bg_blob *blob, struct bg_broker *broker, const char *part,
		 struct bg_buffer *out, struct bg_error *err)
{
	size_t start = out->length;
	struct bg_span bytes;
	int rc = 0;

	for (uint64_t at = 0; !rc && at < blob->size; at += blob->chunk_size)
		rc = load_chunk(blob, broker, part, at, out, err);
	if (rc || !blob->size)
		return rc;
	bytes = (struct bg_span){out->data + start, out->data + out->length};
	if (strcmp(bg_digest_of(NULL, bytes).hex, blob->digest.hex) != 0)
		return bg_fail(err, -EBADMSG, "chunk %s: it does not match its signed digest",
			       chunk_key(blob, part, 0).text);
	return 0;
}

int bg_blob_save(const struct bg_blob *blob, struct bg_broker *broker, const char *part, int fd,
		 struct bg_error *err)
{
	bg_autobuffer struct bg_buffer chunk = {0};
	int rc = 0;

	for (uint64_t at = 0; !rc && at < blob->size; at += blob->chunk_size) {
		chunk.length = 0;
		rc = load_chunk(blob, broker, part, at, &chunk, err)
			     ?: bg_write_all(fd, chunk.data, chunk.length, "the download", err);
	}
	return rc;
}

bool bg_blob_is_stored(const struct bg_blob *blob, const char *part, const json_t *chunks)
{
	for (uint64_t at = 0; at < blob->size; at += blob->chunk_size)
		if (!json_object_get(chunks, chunk_key(blob, part, at).text))
			return false;
	return true;
}

void bg_blob_keep(json_t *kept, const struct bg_blob *blob)
{
	json_object_set_new(kept, blob->name, json_true());
}

int bg_blobs_collect(struct bg_broker *broker, const char *part, uint64_t serial, json_t *kept,
		     struct bg_error *err)
{
	bg_autojson json_t *keys = NULL;
	struct key pattern;
	const char *key;
	json_t *unused;
	int rc;

	snprintf(pattern.text, sizeof(pattern.text), "%s.*.*.0", part);
	rc = bg_broker_list_chunks(broker, pattern.text, &keys, err);
	json_object_foreach(keys, key, unused) {
		char digits[19], name[17];

		if (rc || sscanf(key, "%*[a-z].%18[0-9].%16[0-9a-f]", digits, name) != 2 ||
		    strtoull(digits, NULL, 10) > serial || json_object_get(kept, name))
			continue;
		snprintf(pattern.text, sizeof(pattern.text), "%s.%s.%s.*", part, digits, name);
		rc = bg_broker_purge_chunks(broker, pattern.text, err);
	}
	return rc;
}
