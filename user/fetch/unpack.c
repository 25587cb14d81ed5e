/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fetch/unpack.h"

#define ZLIB_CONST
/* For ZSTD_createDStream_advanced(), which takes an allocator. */
#define ZSTD_STATIC_LINKING_ONLY
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "base/buffer.h"
#include "base/scope.h"
#include "fetch/window.h"

enum {
	MAGIC_BYTES = 4,
	CHUNK_BYTES = 64 << 10,
	XZ_MEMORY_MAX = 256 << 20,
	ZIP_BYTES_MAX = 1 << 30,
	GZIP_WINDOW = MAX_WBITS + 16,
};

/* What one call of a library did. */
struct step {
	size_t read, written;
	/* The data may end here. Another stream may also follow. */
	bool complete;
	const char *damage;
};

struct codec {
	const char *name, *magic;
	bool (*start)(struct bg_unpacker *unpacker);
	struct step (*step)(struct bg_unpacker *unpacker, const void *bytes, size_t length);
};

struct bg_unpacker {
	const char *label;
	struct bg_sink output;
	/* The first bytes until the codec is known, and all of a zip, whose index comes last. */
	struct bg_buffer buffered;
	bool chosen, complete;
	const struct codec *codec;
	z_stream gzip;
	lzma_stream xz;
	lzma_allocator xz_allocator;
	ZSTD_DStream *zstd;
	struct bg_window window;
	uint8_t *chunk;
};

static bool start_gzip(struct bg_unpacker *unpacker)
{
	return inflateInit2(&unpacker->gzip, GZIP_WINDOW) == Z_OK;
}

static struct step step_gzip(struct bg_unpacker *unpacker, const void *bytes, size_t length)
{
	z_stream *stream = &unpacker->gzip;
	const char *cause;
	int status;

	if (unpacker->complete)
		inflateReset(stream);
	stream->next_in = bytes;
	stream->avail_in = length;
	stream->next_out = unpacker->chunk;
	stream->avail_out = CHUNK_BYTES;
	status = inflate(stream, Z_NO_FLUSH);
	cause = stream->msg ?: zError(status);
	return (struct step){
		.read = length - stream->avail_in,
		.written = CHUNK_BYTES - stream->avail_out,
		.complete = status == Z_STREAM_END,
		.damage = status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ? NULL
											    : cause,
	};
}

static void *allocate_for_xz(void *window, size_t count, size_t size)
{
	return bg_window_allocate(window, count * size);
}

static bool start_xz(struct bg_unpacker *unpacker)
{
	unpacker->xz_allocator =
		(lzma_allocator){allocate_for_xz, bg_window_release, &unpacker->window};
	unpacker->xz.allocator = &unpacker->xz_allocator;
	return lzma_stream_decoder(&unpacker->xz, XZ_MEMORY_MAX, 0) == LZMA_OK;
}

static struct step step_xz(struct bg_unpacker *unpacker, const void *bytes, size_t length)
{
	lzma_stream *stream = &unpacker->xz;
	lzma_ret status;

	if (unpacker->complete && !start_xz(unpacker))
		return (struct step){.damage = "out of memory"};
	stream->next_in = bytes;
	stream->avail_in = length;
	stream->next_out = unpacker->chunk;
	stream->avail_out = CHUNK_BYTES;
	status = lzma_code(stream, LZMA_RUN);
	return (struct step){
		.read = length - stream->avail_in,
		.written = CHUNK_BYTES - stream->avail_out,
		.complete = status == LZMA_STREAM_END,
		.damage = status == LZMA_OK || status == LZMA_STREAM_END ? NULL
			  : status == LZMA_MEMLIMIT_ERROR ? "it needs over 256 MiB to unpack"
							  : "it fails its checks",
	};
}

static bool start_zstd(struct bg_unpacker *unpacker)
{
	ZSTD_customMem allocator = {bg_window_allocate, bg_window_release, &unpacker->window};

	return (unpacker->zstd = ZSTD_createDStream_advanced(allocator));
}

static struct step step_zstd(struct bg_unpacker *unpacker, const void *bytes, size_t length)
{
	ZSTD_outBuffer out = {unpacker->chunk, CHUNK_BYTES};
	ZSTD_inBuffer in = {bytes, length};
	size_t status = ZSTD_decompressStream(unpacker->zstd, &out, &in);

	return (struct step){
		.read = in.pos,
		.written = out.pos,
		.complete = !status,
		.damage = ZSTD_isError(status) ? ZSTD_getErrorName(status) : NULL,
	};
}

static const struct codec codecs[] = {
	{.name = "gzip", .magic = "\x1f\x8b", .start = start_gzip, .step = step_gzip},
	{.name = "xz", .magic = "\3757zX", .start = start_xz, .step = step_xz},
	{.name = "zstd", .magic = "\x28\xb5\x2f\xfd", .start = start_zstd, .step = step_zstd},
	/* pzstd starts with a skippable frame. */
	{.name = "zstd", .magic = "\x50\x2a\x4d\x18", .start = start_zstd, .step = step_zstd},
	{.name = "zip", .magic = "PK\3\4"},
	{.name = "zip", .magic = "PK\5\6"},
};

struct bg_unpacker *bg_unpacker_new(const char *label, struct bg_sink output)
{
	struct bg_unpacker *unpacker = malloc(sizeof(*unpacker));

	if (unpacker)
		*unpacker = (struct bg_unpacker){.label = label, .output = output};
	return unpacker;
}

void bg_unpacker_free(struct bg_unpacker *unpacker)
{
	if (!unpacker)
		return;
	inflateEnd(&unpacker->gzip);
	lzma_end(&unpacker->xz);
	ZSTD_freeDStream(unpacker->zstd);
	bg_window_free(&unpacker->window);
	bg_buffer_free(&unpacker->buffered);
	free(unpacker->chunk);
	free(unpacker);
}

static int pass_on(struct bg_unpacker *unpacker, const void *bytes, size_t length,
		   struct bg_error *err)
{
	return length ? unpacker->output.write(unpacker->output.context, bytes, length, err) : 0;
}

static int unpack(struct bg_unpacker *unpacker, const char *bytes, size_t length,
		  struct bg_error *err)
{
	for (bool pending = false; length || pending;) {
		struct step step;
		int result;

		errno = 0;
		step = unpacker->codec->step(unpacker, bytes,
					     length < CHUNK_BYTES ? length : CHUNK_BYTES);
		if ((step.damage && errno == ENOMEM) ||
		    !bg_window_fill(&unpacker->window, step.written))
			return bg_fail_memory(err);
		if (step.damage)
			return bg_fail(err, -EBADMSG, "%s: the %s data is corrupt: %s",
				       unpacker->label, unpacker->codec->name, step.damage);
		result = pass_on(unpacker, unpacker->chunk, step.written, err);
		if (result)
			return result;
		bytes += step.read;
		length -= step.read;
		unpacker->complete = step.complete;
		pending = step.written == CHUNK_BYTES && !step.complete;
	}
	return 0;
}

static int buffer_input(struct bg_unpacker *unpacker, const void *bytes, size_t length,
			struct bg_error *err)
{
	if (unpacker->buffered.length + length > ZIP_BYTES_MAX)
		return bg_fail(err, -EFBIG, "%s: the zip archive is over the limit of 1 GiB",
			       unpacker->label);
	bg_buffer_append(&unpacker->buffered, bytes, length);
	return unpacker->buffered.failed ? bg_fail_memory(err) : 0;
}

/* Also deals with the bytes that were buffered for the choice. */
static int choose_codec(struct bg_unpacker *unpacker, struct bg_error *err)
{
	const struct bg_buffer *buffered = &unpacker->buffered;

	unpacker->chosen = true;
	for (size_t i = 0; i < bg_count_of(codecs); i++)
		if (buffered->length >= strlen(codecs[i].magic) &&
		    !memcmp(buffered->data, codecs[i].magic, strlen(codecs[i].magic)))
			unpacker->codec = &codecs[i];
	if (!unpacker->codec)
		return pass_on(unpacker, buffered->data, buffered->length, err);
	if (!unpacker->codec->step)
		return 0;
	unpacker->chunk = malloc(CHUNK_BYTES);
	if (!unpacker->chunk || !unpacker->codec->start(unpacker))
		return bg_fail_memory(err);
	return unpack(unpacker, buffered->data, buffered->length, err);
}

static int write_input(void *context, const void *bytes, size_t length, struct bg_error *err)
{
	struct bg_unpacker *unpacker = context;

	if (!unpacker->chosen) {
		size_t wanted = MAGIC_BYTES - unpacker->buffered.length;
		int result = buffer_input(unpacker, bytes, length < wanted ? length : wanted, err);

		if (result || length < wanted || (result = choose_codec(unpacker, err)))
			return result;
		bytes = (const char *)bytes + wanted;
		length -= wanted;
	}
	if (!unpacker->codec)
		return pass_on(unpacker, bytes, length, err);
	return (unpacker->codec->step ? unpack(unpacker, bytes, length, err)
				      : buffer_input(unpacker, bytes, length, err));
}

struct bg_sink bg_unpacker_input(struct bg_unpacker *unpacker)
{
	return (struct bg_sink){write_input, unpacker};
}

int bg_unpacker_finish(struct bg_unpacker *unpacker, struct bg_error *err)
{
	int result = unpacker->chosen ? 0 : choose_codec(unpacker, err);

	if (result || !unpacker->codec || unpacker->complete)
		return result;
	if (unpacker->codec->step)
		return bg_fail(err, -EBADMSG, "%s: the %s data is cut off", unpacker->label,
			       unpacker->codec->name);
	return bg_unzip(unpacker->buffered.data, unpacker->buffered.length, unpacker->label,
			unpacker->output, err);
}

bool bg_unpacker_was_packed(const struct bg_unpacker *unpacker)
{
	return unpacker->codec;
}
