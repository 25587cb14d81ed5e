/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* One direction of a TCP connection, in order, whatever it turns out to carry. */

#include "datapath/parse/dns.h"
#include "datapath/parse/http.h"
#include "datapath/parse/tls.h"

/* Whether the parsers have anything more to find. */
BG_INLINE bool bg_stream_is_followed(const struct bg_stream *stream)
{
	return stream->protocol < BG_STREAM_OTHER;
}

BG_INLINE bool bg_stream_is_between_messages(const struct bg_stream *stream)
{
	if (stream->protocol == BG_STREAM_DNS)
		return !stream->record_left && !stream->field.bytes;
	return stream->protocol == BG_STREAM_START;
}

BG_INLINE void bg_start_message(struct bg_reader *reader)
{
	__u8 byte = bg_peek(reader);

	reader->stream = (struct bg_stream){0};
	reader->message.host_length = reader->message.target_length = 0;
	if (byte == BG_TLS_HANDSHAKE)
		reader->stream.protocol = BG_STREAM_TLS;
	else if ((__u8)((byte | 0x20) - 'a') < 26)
		reader->stream.protocol = BG_STREAM_HTTP;
	else if (byte == '\r' || byte == '\n')
		reader->at++;
	else
		reader->stream.protocol = BG_STREAM_OTHER;
}

BG_INLINE bool bg_hello_is_over(const struct bg_stream *stream)
{
	return stream->protocol == BG_STREAM_TLS && stream->flags & BG_STREAM_NAMED;
}

/* Whether the message must be kept with the stream until the next window. */
BG_INLINE bool bg_keeps_message(struct bg_reader *reader)
{
	const struct bg_stream *stream = &reader->stream;

	if (!bg_stream_is_followed(stream) || bg_stream_is_between_messages(stream))
		return false;
	if (stream->protocol == BG_STREAM_DNS)
		return stream->record_left && reader->message.target_length;
	if (stream->flags & BG_STREAM_NAMED)
		reader->message.target_length = 0;
	return reader->message.host_length | reader->message.target_length;
}

/*
 * Reads on in a window that is not used up, for a bounded time. Returns an enum bg_read_result.
 * Whoever takes a name sets the host's length back to zero.
 */
BG_INLINE int bg_read_stream(struct bg_reader *reader)
{
	struct bg_stream *stream = &reader->stream;
	int result;

	if (stream->protocol == BG_STREAM_START)
		bg_start_message(reader);
	if (stream->protocol == BG_STREAM_TLS)
		result = bg_read_tls(reader);
	else if (stream->protocol == BG_STREAM_HTTP)
		result = bg_read_http(reader);
	else
		return stream->protocol == BG_STREAM_DNS ? bg_read_dns(reader) : BG_READ_ON;
	if (result == BG_READ_MALFORMED)
		stream->protocol = BG_STREAM_OTHER;
	else if (result)
		stream->flags |= BG_STREAM_NAMED;
	return result;
}
