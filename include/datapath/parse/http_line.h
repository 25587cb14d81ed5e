/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The first line of an HTTP/1.x request. */

#include "datapath/parse/reader.h"

enum bg_http_stage {
	BG_HTTP_METHOD,
	BG_HTTP_TARGET,
	BG_HTTP_SCHEME,
	BG_HTTP_AUTHORITY,
	BG_HTTP_PATH,
	BG_HTTP_VERSION,
	/* The rest of a line, before stage `after_line`. */
	BG_HTTP_REST,
	BG_HTTP_LINE,
	BG_HTTP_HEADER_NAME,
	BG_HTTP_HOST,
	BG_HTTP_LENGTH,
	BG_HTTP_BODY,
	BG_HTTP_CHUNK_SIZE,
};

enum {
	BG_HTTP_METHOD_MAX = 24,
	BG_HTTP_SCAN_WORDS = 32,
	/* Sequence numbers compare only within 2 GiB, so a longer body is skipped in parts. */
	BG_HTTP_SKIP_MAX = 1 << 30,
};

/* Whether a segment that starts with these bytes starts with a usual method. */
BG_INLINE bool bg_looks_like_request(__u64 word)
{
	__u32 start = word;

	/* Nearly all other data fails the first test. */
	return (start & 0xe0e0e0) == 0x404040 &&
	       (start == BG_TEXT("GET ") || start == BG_TEXT("POST") || start == BG_TEXT("HEAD") ||
		start == BG_TEXT("PUT ") || start == BG_TEXT("DELE") || start == BG_TEXT("OPTI") ||
		start == BG_TEXT("CONN") || start == BG_TEXT("PATC") || start == BG_TEXT("PROP") ||
		start == BG_TEXT("TRAC"));
}

BG_INLINE int bg_http_give_up(struct bg_reader *reader)
{
	reader->stream.protocol = BG_STREAM_OTHER;
	return BG_READ_ON;
}

BG_INLINE void bg_http_skip_line(struct bg_stream *stream, enum bg_http_stage next)
{
	stream->stage = BG_HTTP_REST;
	stream->after_line = next;
}

/* How many bytes come before the next space or control character, up to a limit. */
BG_GLOBAL int bg_http_token_length(const struct bg_reader *reader)
{
	if (!reader)
		return 0;
	BG_ROLLED
	for (__u32 done = 0; done < 8 * BG_HTTP_SCAN_WORDS; done += 8) {
		__u64 matches =
			bg_bytes_below(bg_block_word(&reader->window, reader->at + done), '!');

		if (matches)
			return done + bg_first_match(matches);
	}
	return 8 * BG_HTTP_SCAN_WORDS;
}

/* Takes as much of a token as there is. True if that was all of it. */
BG_INLINE bool bg_http_take_token(struct bg_reader *reader, __u32 *start, __u32 *length)
{
	*start = reader->at;
	*length = bg_min((__u32)bg_http_token_length(reader), reader->end - *start);
	reader->at = *start + *length;
	return reader->at < reader->end && *length < 8 * BG_HTTP_SCAN_WORDS;
}

BG_INLINE int bg_http_method(struct bg_reader *reader)
{
	struct bg_stream *stream = &reader->stream;
	__u64 word = bg_block_word(&reader->window, reader->at), method = stream->field.value;
	__u64 letters = bg_capitals(word & ~BG_EACH(0x20));
	__u64 others =
		(letters | bg_bytes_equal(word, '-') | bg_bytes_equal(word, '_')) ^ BG_EACH(0x80);
	__u64 length = bg_min(bg_first_match(others | 1ULL << 63), reader->end - reader->at);

	/* The last seven letters, last one highest. */
	method = (method >> (8 * length & 63) | word << ((56 - 8 * length) & 63)) & ~0ULL >> 8;
	stream->matched += length;
	reader->at += length;
	if (stream->matched > BG_HTTP_METHOD_MAX)
		return bg_http_give_up(reader);
	if (length) {
		stream->field.value = method;
		if (reader->at == reader->end || length == 7)
			return BG_READ_ON;
	}
	if (bg_peek(reader) != ' ')
		return bg_http_give_up(reader);
	reader->at++;
	if (method == BG_TEXT("CONNECT"))
		stream->flags |= BG_STREAM_TUNNEL;
	stream->field.value = stream->matched = 0;
	stream->stage = BG_HTTP_TARGET;
	return BG_READ_ON;
}

BG_INLINE int bg_http_target(struct bg_reader *reader)
{
	struct bg_stream *stream = &reader->stream;
	__u8 byte = bg_peek(reader);

	if (byte == ' ') {
		reader->at++;
	} else if (byte == '/' || byte == '*') {
		stream->stage = BG_HTTP_PATH;
	} else {
		stream->stage =
			stream->flags & BG_STREAM_TUNNEL ? BG_HTTP_AUTHORITY : BG_HTTP_SCHEME;
		stream->flags |= BG_STREAM_ABSOLUTE;
	}
	return BG_READ_ON;
}

BG_INLINE int bg_http_scheme(struct bg_reader *reader)
{
	struct bg_stream *stream = &reader->stream;
	__u8 byte = bg_peek(reader);

	reader->at++;
	if (!stream->matched && (__u8)((byte | 0x20) - 'a') < 26)
		return BG_READ_ON;
	if (byte != (stream->matched ? '/' : ':'))
		return bg_http_give_up(reader);
	if (++stream->matched == 3)
		stream->stage = BG_HTTP_AUTHORITY;
	return BG_READ_ON;
}

BG_INLINE int bg_http_authority(struct bg_reader *reader)
{
	struct bg_message *message = &reader->message;
	__u8 byte = bg_peek(reader);

	if (byte <= ' ' || byte == '/' || byte == '?' || byte == '#' || byte == '\\') {
		reader->stream.stage = BG_HTTP_PATH;
		return BG_READ_ON;
	}
	bg_append_host(message, &reader->window, reader->at++, 1);
	if (byte == '@')
		message->host_length = 0;
	return BG_READ_ON;
}

BG_INLINE int bg_http_path(struct bg_reader *reader)
{
	struct bg_message *message = &reader->message;
	__u32 start, length, kept;

	if (bg_http_take_token(reader, &start, &length))
		reader->stream.stage = BG_HTTP_VERSION;
	if (reader->stream.flags & BG_STREAM_PATH_LOST)
		return BG_READ_ON;
	kept = bg_min(length, BG_BLOCK - message->target_length);
	bg_block_copy(&message->target, message->target_length, &reader->window, start, kept);
	message->target_length += kept;
	return BG_READ_ON;
}

BG_INLINE int bg_http_version(struct bg_reader *reader)
{
	struct bg_stream *stream = &reader->stream;

	if (!stream->field.bytes && bg_peek(reader) == ' ' && ++reader->at < reader->end &&
	    bg_peek(reader) == ' ')
		return BG_READ_ON;
	if (!bg_read_field(reader, &stream->field, 7))
		return BG_READ_ON;
	if (reader->number != __builtin_bswap64(BG_TEXT("HTTP/1.")) >> 8)
		return bg_http_give_up(reader);
	bg_http_skip_line(stream, BG_HTTP_LINE);
	return stream->flags & BG_STREAM_ABSOLUTE ? BG_READ_NAME : BG_READ_ON;
}

/* Whether the stage has come and there is something to read. */
BG_INLINE bool bg_http_is_at(const struct bg_reader *reader, enum bg_http_stage stage)
{
	bg_forget();
	return reader->stream.stage == stage && reader->at < reader->end;
}

/* Stages are tried in their usual order, so that a plain request takes few calls. */
BG_GLOBAL int bg_read_request_line(struct bg_reader *reader)
{
	if (!reader)
		return BG_READ_ON;
	if (bg_http_is_at(reader, BG_HTTP_METHOD))
		bg_http_method(reader);
	if (bg_http_is_at(reader, BG_HTTP_TARGET))
		bg_http_target(reader);
	if (bg_http_is_at(reader, BG_HTTP_SCHEME))
		return bg_http_scheme(reader);
	if (bg_http_is_at(reader, BG_HTTP_AUTHORITY))
		return bg_http_authority(reader);
	if (bg_http_is_at(reader, BG_HTTP_PATH))
		bg_http_path(reader);
	return bg_http_is_at(reader, BG_HTTP_VERSION) ? bg_http_version(reader) : BG_READ_ON;
}
