/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Follows the requests of an HTTP/1.x connection: finds each host and path, and skips each body. */

#include "datapath/parse/http_line.h"
#include "datapath/parse/url.h"

/* Whether a line that starts with these four bytes can be passed over unread. */
BG_INLINE bool bg_http_is_dull(__u32 start)
{
	__u32 folded = start | 0x20202020;

	return (__u8)start > '\r' && folded != BG_TEXT("host") && folded != BG_TEXT("cont") &&
	       folded != BG_TEXT("tran");
}

/* Goes on through the lines that follow, for as long as they say nothing that matters. */
BG_GLOBAL int bg_http_rest(struct bg_reader *reader)
{
	__u32 at, end;

	if (!reader)
		return BG_READ_ON;
	at = reader->at;
	end = reader->end;
	BG_ROLLED
	for (int i = 0; i < BG_HTTP_SCAN_WORDS && at < end; i++) {
		__u64 matches = bg_bytes_equal(bg_block_word(&reader->window, at), '\n');

		if (!matches) {
			at += 8;
			continue;
		}
		at += bg_first_match(matches) + 1;
		if (at > end)
			break;
		if (at + 4 > end || reader->stream.after_line != BG_HTTP_LINE ||
		    !bg_http_is_dull(bg_block_word(&reader->window, at))) {
			reader->stream.stage = reader->stream.after_line;
			break;
		}
	}
	reader->at = bg_min(at, end);
	return BG_READ_ON;
}

BG_INLINE int bg_http_body(struct bg_reader *reader)
{
	struct bg_stream *stream = &reader->stream;
	__u64 skipped = bg_min(stream->body, BG_HTTP_SKIP_MAX);

	reader->at += skipped;
	stream->body -= skipped;
	stream->stage = BG_HTTP_BODY;
	if (stream->body)
		return BG_READ_ON;
	if (stream->flags & BG_STREAM_CHUNKED)
		bg_http_skip_line(stream, BG_HTTP_CHUNK_SIZE);
	else
		stream->protocol = BG_STREAM_START;
	return BG_READ_ON;
}

BG_INLINE int bg_http_end_head(struct bg_reader *reader)
{
	struct bg_stream *stream = &reader->stream;

	reader->at++;
	reader->message.target_length = 0;
	if (stream->flags & (BG_STREAM_TUNNEL | BG_STREAM_TRAILERS)) {
		stream->protocol = BG_STREAM_START;
		return BG_READ_ON;
	}
	if (stream->flags & BG_STREAM_CHUNKED) {
		stream->body = 0;
		stream->stage = BG_HTTP_CHUNK_SIZE;
		stream->flags |= BG_STREAM_HAS_BODY;
	} else {
		stream->flags |= stream->body ? BG_STREAM_HAS_BODY : 0;
		bg_http_body(reader);
	}
	return stream->flags & BG_STREAM_NAMED ? BG_READ_ON : BG_READ_NO_NAME;
}

BG_INLINE int bg_http_line(struct bg_reader *reader)
{
	struct bg_stream *stream = &reader->stream;
	__u8 letter;

	if (bg_peek(reader) == '\r' && (++reader->at == reader->end || bg_peek(reader) == '\r'))
		return BG_READ_ON;
	if (bg_peek(reader) == '\n')
		return bg_http_end_head(reader);
	letter = bg_peek(reader) | 0x20;
	if (stream->flags & BG_STREAM_TRAILERS ||
	    (letter != 'c' && letter != 't' &&
	     (letter != 'h' || stream->flags & BG_STREAM_ABSOLUTE))) {
		bg_http_skip_line(stream, BG_HTTP_LINE);
		return BG_READ_ON;
	}
	stream->stage = BG_HTTP_HEADER_NAME;
	stream->initial = letter;
	stream->matched = 0;
	return BG_READ_ON;
}

/* A word of the one header name with this initial that matters. */
BG_INLINE __u64 bg_http_header_word(__u8 initial, __u32 index)
{
	if (initial == 'h')
		return BG_TEXT("host:");
	if (initial == 'c')
		return index ? BG_TEXT("length:") : BG_TEXT("content-");
	return index == 0 ? BG_TEXT("transfer") : index == 1 ? BG_TEXT("-encodin") : BG_TEXT("g:");
}

BG_INLINE int bg_http_header_name(struct bg_reader *reader)
{
	struct bg_stream *stream = &reader->stream;
	__u32 initial = stream->initial, matched = stream->matched;
	__u32 size = initial == 'h'   ? sizeof("host")
		     : initial == 'c' ? sizeof("content-length")
				      : sizeof("transfer-encoding");
	__u64 take = bg_min(bg_min(size - matched, 8 - matched % 8), reader->end - reader->at);
	__u64 word = bg_block_word(&reader->window, reader->at);

	word = (word | BG_EACH(0x20)) ^
	       bg_http_header_word(initial, matched / 8) >> 8 * (matched % 8);
	if (word << ((64 - 8 * take) & 63)) {
		bg_http_skip_line(stream, BG_HTTP_LINE);
		return BG_READ_ON;
	}
	reader->at += take;
	stream->matched = matched + take;
	if (matched + take < size)
		return BG_READ_ON;
	if (initial == 'h') {
		reader->message.host_length = 0;
		stream->stage = BG_HTTP_HOST;
	} else if (initial == 'c') {
		stream->body = 0;
		stream->stage = BG_HTTP_LENGTH;
	} else {
		/* A request's last encoding must be "chunked". */
		stream->flags |= BG_STREAM_CHUNKED;
		bg_http_skip_line(stream, BG_HTTP_LINE);
	}
	return BG_READ_ON;
}

BG_INLINE bool bg_http_is_blank(__u8 byte)
{
	return byte == ' ' || byte == '\t';
}

BG_INLINE int bg_http_host(struct bg_reader *reader)
{
	__u32 start, length;
	bool whole;

	if (!reader->message.host_length && bg_http_is_blank(bg_peek(reader)) &&
	    (++reader->at == reader->end || bg_http_is_blank(bg_peek(reader))))
		return BG_READ_ON;
	whole = bg_http_take_token(reader, &start, &length);
	bg_append_host(&reader->message, &reader->window, start, length);
	if (!whole)
		return BG_READ_ON;
	bg_http_skip_line(&reader->stream, BG_HTTP_LINE);
	/* The byte that ends a name is taken with it, so a new name always moves the reader. */
	if (bg_peek(reader) == '\n')
		reader->stream.stage = BG_HTTP_LINE;
	reader->at++;
	return BG_READ_NAME;
}

BG_INLINE int bg_http_length(struct bg_reader *reader)
{
	struct bg_stream *stream = &reader->stream;
	__u8 byte = bg_peek(reader);

	if (bg_is_decimal(byte)) {
		stream->body = stream->body * 10 + (byte - '0');
	} else if (stream->body || !bg_http_is_blank(byte)) {
		bg_http_skip_line(stream, BG_HTTP_LINE);
		return BG_READ_ON;
	}
	reader->at++;
	return BG_READ_ON;
}

BG_INLINE int bg_http_chunk_size(struct bg_reader *reader)
{
	struct bg_stream *stream = &reader->stream;
	__u8 byte = bg_peek(reader);

	if (bg_url_is_hex(byte)) {
		stream->body = stream->body << 4 | bg_url_hex_value(byte);
		reader->at++;
	} else if (stream->body) {
		bg_http_skip_line(stream, BG_HTTP_BODY);
	} else {
		stream->flags |= BG_STREAM_TRAILERS;
		bg_http_skip_line(stream, BG_HTTP_LINE);
	}
	return BG_READ_ON;
}

BG_GLOBAL int bg_read_http(struct bg_reader *reader)
{
	int result = BG_READ_ON;

	if (!reader)
		return BG_READ_ON;
	if (reader->stream.stage < BG_HTTP_REST && (result = bg_read_request_line(reader)))
		return result;
	if (bg_http_is_at(reader, BG_HTTP_REST))
		bg_http_rest(reader);
	if (bg_http_is_at(reader, BG_HTTP_LINE) && (result = bg_http_line(reader)))
		return result;
	if (bg_http_is_at(reader, BG_HTTP_HEADER_NAME))
		bg_http_header_name(reader);
	if (bg_http_is_at(reader, BG_HTTP_HOST))
		return bg_http_host(reader);
	if (reader->stream.protocol != BG_STREAM_HTTP)
		return BG_READ_ON;
	if (bg_http_is_at(reader, BG_HTTP_LENGTH))
		return bg_http_length(reader);
	if (bg_http_is_at(reader, BG_HTTP_CHUNK_SIZE))
		return bg_http_chunk_size(reader);
	return reader->stream.stage == BG_HTTP_BODY && reader->at <= reader->end
		       ? bg_http_body(reader)
		       : BG_READ_ON;
}
