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

static struct key piece_key(const struct bg_blob *blob, const char *part, uint64_t offset)
{
	struct key key;

	snprintf(key.text, sizeof(key.text), "%s.%" PRIu64 ".%s.%" PRIu64, part, blob->serial,
		 blob->name, offset / blob->piece_size);
	return key;
}

static size_t piece_size_at(const struct bg_blob *blob, uint64_t offset)
{
	return MIN(blob->piece_size, blob->size - offset);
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

static int store_piece(struct bg_broker *broker, const char *key, const char *bytes, size_t size,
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
		rc = bg_broker_put_piece(broker, key, (struct bg_span){packed, packed + length},
					 err);
	while (bg_should_retry(rc, since));
	return rc;
}

int bg_blob_store(struct bg_blob *blob, struct bg_broker *broker, const char *part, uint64_t serial,
		  struct bg_span bytes, const struct bg_digest *digest, struct bg_error *err)
{
	size_t room = bg_broker_message_limit(broker) / 2;
	struct bg_blob made = {serial, "", digest ? *digest : bg_digest_of(NULL, bytes),
			       bg_span_length(bytes), MIN(MAX(room, BG_PIECE_MIN), BG_PIECE_MAX)};
	int rc = room ? 0 : bg_fail(err, -EAGAIN, "there is no connection to NATS");

	if (made.size > BG_BLOB_MAX)
		return bg_fail(err, -EFBIG, "a fleet carries nothing larger than 4 GiB");
	bg_random_name(made.name);
	for (uint64_t at = 0; !rc && at < made.size; at += made.piece_size)
		rc = store_piece(broker, piece_key(&made, part, at).text, bytes.at + at,
				 piece_size_at(&made, at), err);
	if (!rc)
		*blob = made;
	return rc;
}

int bg_piece_unpack(struct bg_buffer *out, struct bg_span piece, size_t size, struct bg_error *err)
{
	char *room = bg_buffer_reserve(out, size);

	if (!room)
		return bg_fail_memory(err);
	if (ZSTD_decompress(room, size, piece.at, bg_span_length(piece)) != size)
		return bg_fail(err, -EBADMSG, "it does not unpack to its signed size");
	out->length += size;
	return 0;
}

static int load_piece(const struct bg_blob *blob, struct bg_broker *broker, const char *part,
		      uint64_t offset, struct bg_buffer *out, struct bg_error *err)
{
	struct key key = piece_key(blob, part, offset);
	bg_autobuffer struct bg_buffer packed = {0};
	int rc = bg_broker_get_piece(broker, key.text, piece_size_at(blob, offset), &packed, err)
			 ?: bg_piece_unpack(out, bg_buffer_span(&packed),
					    piece_size_at(blob, offset), err);

	return rc ? bg_fail_in(err, rc, "piece %s", key.text) : 0;
}

int bg_blob_load(const struct bg_blob *blob, struct bg_broker *broker, const char *part,
		 struct bg_buffer *out, struct bg_error *err)
{
	size_t start = out->length;
	struct bg_span bytes;
	int rc = 0;

	for (uint64_t at = 0; !rc && at < blob->size; at += blob->piece_size)
		rc = load_piece(blob, broker, part, at, out, err);
	if (rc || !blob->size)
		return rc;
	bytes = (struct bg_span){out->data + start, out->data + out->length};
	if (strcmp(bg_digest_of(NULL, bytes).hex, blob->digest.hex) != 0)
		return bg_fail(err, -EBADMSG, "piece %s: it does not match its signed digest",
			       piece_key(blob, part, 0).text);
	return 0;
}

int bg_blob_save(const struct bg_blob *blob, struct bg_broker *broker, const char *part, int fd,
		 struct bg_error *err)
{
	bg_autobuffer struct bg_buffer piece = {0};
	int rc = 0;

	for (uint64_t at = 0; !rc && at < blob->size; at += blob->piece_size) {
		piece.length = 0;
		rc = load_piece(blob, broker, part, at, &piece, err)
			     ?: bg_write_all(fd, piece.data, piece.length, "the download", err);
	}
	return rc;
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
	int rc;

	snprintf(pattern.text, sizeof(pattern.text), "%s.*.*.0", part);
	rc = bg_broker_list_pieces(broker, pattern.text, &keys, err);
	for (size_t i = 0; !rc && i < json_array_size(keys); i++) {
		const char *key = json_string_value(json_array_get(keys, i));
		char digits[19], name[17];

		if (sscanf(key, "%*[a-z].%18[0-9].%16[0-9a-f]", digits, name) != 2 ||
		    strtoull(digits, NULL, 10) > serial || json_object_get(kept, name))
			continue;
		snprintf(pattern.text, sizeof(pattern.text), "%s.%s.%s.*", part, digits, name);
		rc = bg_broker_purge_pieces(broker, pattern.text, err);
	}
	return rc;
}
