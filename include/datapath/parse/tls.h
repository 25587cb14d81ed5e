/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Finds the server name in a TLS ClientHello. */

#include "datapath/parse/reader.h"

enum bg_hello_stage {
	BG_HELLO_HEADER,
	BG_HELLO_SESSION,
	BG_HELLO_SUITES,
	BG_HELLO_COMPRESSION,
	BG_HELLO_EXTENSION,
	BG_HELLO_NAME_HEADER,
	BG_HELLO_NAME,
};

enum {
	BG_TLS_CHANGE_CIPHER = 20,
	BG_TLS_HANDSHAKE = 22,
	BG_TLS_MAJOR = 3,
	BG_TLS_CLIENT_HELLO = 1,
	BG_TLS_SERVER_NAME = 0,
	BG_TLS_RANDOM = 32,
	BG_TLS_RECORD_HEADER = 5,
	BG_TLS_EXTENSION_HEADER = 4,
	BG_TLS_EXTENSION_STRIDE = 24,
};

/* Whether a segment that starts with these bytes starts with a hello. */
BG_INLINE bool bg_looks_like_hello(__u64 word)
{
	return (word & 0xff0000fcffffULL) ==
	       (BG_TLS_HANDSHAKE | BG_TLS_MAJOR << 8 | (__u64)BG_TLS_CLIENT_HELLO << 40);
}

/* Reads the field that follows the bytes to skip. */
BG_INLINE bool bg_hello_field(struct bg_reader *reader, __u64 size)
{
	struct bg_stream *stream = &reader->stream;
	__u64 at;

	bg_forget();
	at = (__u64)reader->at + stream->skip;
	if (bg_unlikely(at >= reader->end)) {
		stream->skip = at - reader->end;
		reader->at = reader->end;
		return false;
	}
	stream->skip = 0;
	reader->at = at;
	return bg_read_field(reader, &stream->field, size);
}

/* Accounts for a field just read and for the bytes that it says to skip. False if they overrun. */
BG_INLINE bool bg_hello_pass(struct bg_stream *stream, __u64 field, __u64 skip,
			     enum bg_hello_stage next)
{
	if (field + skip > stream->left)
		return false;
	stream->left -= field + skip;
	stream->skip = skip;
	stream->stage = next;
	return true;
}

/* A HelloRetryRequest brings a second hello. */
BG_INLINE int bg_hello_finish(struct bg_stream *stream, enum bg_read_result result)
{
	stream->skip += stream->left;
	stream->left = 0;
	stream->stage = BG_HELLO_HEADER;
	return result;
}

/* Everything before the extensions. */
BG_GLOBAL int bg_read_hello_start(struct bg_reader *reader)
{
	struct bg_stream *stream;

	if (!reader)
		return BG_READ_MALFORMED;
	stream = &reader->stream;
	switch (stream->stage) {
	case BG_HELLO_HEADER:
		/* The type, the length and the major version. */
		if (!bg_hello_field(reader, 5))
			return BG_READ_ON;
		if ((reader->number & 0xff000000ff) !=
		    ((__u64)BG_TLS_CLIENT_HELLO << 32 | BG_TLS_MAJOR)) {
			stream->protocol = BG_STREAM_ENCRYPTED;
			return BG_READ_ON;
		}
		stream->left = reader->number >> 8 & 0xffffff;
		if (!bg_hello_pass(stream, 1, 1 + BG_TLS_RANDOM, BG_HELLO_SESSION))
			return BG_READ_MALFORMED;
		__attribute__((fallthrough));
	case BG_HELLO_SESSION:
		if (!bg_hello_field(reader, 1))
			return BG_READ_ON;
		if (!bg_hello_pass(stream, 1, reader->number, BG_HELLO_SUITES))
			return BG_READ_MALFORMED;
		__attribute__((fallthrough));
	case BG_HELLO_SUITES:
		if (!bg_hello_field(reader, 2))
			return BG_READ_ON;
		if (!bg_hello_pass(stream, 2, reader->number, BG_HELLO_COMPRESSION))
			return BG_READ_MALFORMED;
		__attribute__((fallthrough));
	default:
		if (!bg_hello_field(reader, 1))
			return BG_READ_ON;
		if (!bg_hello_pass(stream, 1, reader->number, BG_HELLO_EXTENSION))
			return BG_READ_MALFORMED;
	}
	if (stream->left < 2)
		return bg_hello_finish(stream, BG_READ_NO_NAME);
	/* The extensions fill the rest of the message, so their length says nothing new. */
	stream->skip += 2;
	stream->left -= 2;
	return stream->left ? BG_READ_ON : bg_hello_finish(stream, BG_READ_NO_NAME);
}

/* Passes over one extension, or enters the one that holds the name. */
BG_INLINE int bg_take_extension(struct bg_stream *stream, __u64 header)
{
	bool is_name = header >> 16 == BG_TLS_SERVER_NAME;

	if (!bg_hello_pass(stream, BG_TLS_EXTENSION_HEADER, is_name ? 0 : header & 0xffff,
			   is_name ? BG_HELLO_NAME_HEADER : BG_HELLO_EXTENSION))
		return BG_READ_MALFORMED;
	return BG_READ_ON;
}

BG_GLOBAL int bg_read_extensions(struct bg_reader *reader)
{
	if (!reader)
		return BG_READ_MALFORMED;
	BG_ROLLED
	for (int i = 0; i < BG_TLS_EXTENSION_STRIDE; i++) {
		if (!bg_hello_field(reader, BG_TLS_EXTENSION_HEADER))
			break;
		if (bg_take_extension(&reader->stream, reader->number))
			return BG_READ_MALFORMED;
		if (reader->stream.stage != BG_HELLO_EXTENSION)
			break;
		if (!reader->stream.left)
			return bg_hello_finish(&reader->stream, BG_READ_NO_NAME);
	}
	return BG_READ_ON;
}

BG_INLINE int bg_read_server_name(struct bg_reader *reader)
{
	struct bg_stream *stream = &reader->stream;
	__u64 take;

	if (stream->stage == BG_HELLO_NAME_HEADER) {
		/* The list's length, the name's type and its length. */
		if (!bg_hello_field(reader, 5))
			return BG_READ_ON;
		if (reader->number >> 16 & 0xff || 5 + (reader->number & 0xffff) > stream->left)
			return BG_READ_MALFORMED;
		stream->name_left = reader->number;
		stream->left -= 5 + stream->name_left;
		stream->stage = BG_HELLO_NAME;
		reader->message.host_length = 0;
	}
	take = bg_min(stream->name_left, reader->end - reader->at);
	bg_append_host(&reader->message, &reader->window, reader->at, take);
	reader->at += take;
	stream->name_left -= take;
	return stream->name_left ? BG_READ_ON : bg_hello_finish(stream, BG_READ_NAME);
}

/* Reads handshake messages without records. It never moves `at` past `end`. */
BG_INLINE int bg_read_hello(struct bg_reader *reader)
{
	int result = BG_READ_ON;

	if (reader->stream.stage < BG_HELLO_EXTENSION)
		result = bg_read_hello_start(reader);
	if (!result && reader->stream.stage == BG_HELLO_EXTENSION)
		result = bg_read_extensions(reader);
	if (!result && reader->stream.stage > BG_HELLO_EXTENSION)
		result = bg_read_server_name(reader);
	return result;
}

BG_INLINE void bg_enter_record(struct bg_reader *reader)
{
	__u64 type = reader->number >> 24;

	if (type == (BG_TLS_HANDSHAKE << 8 | BG_TLS_MAJOR))
		reader->stream.record_left = reader->number;
	else if (type == (BG_TLS_CHANGE_CIPHER << 8 | BG_TLS_MAJOR) || reader->stream.stage)
		reader->at += (__u16)reader->number;
	else
		reader->stream.protocol = BG_STREAM_ENCRYPTED;
}

/* Reads from one record. */
BG_GLOBAL int bg_read_tls(struct bg_reader *reader)
{
	struct bg_stream *stream;
	__u32 start, end, skipped;
	int result;

	if (!reader)
		return BG_READ_MALFORMED;
	stream = &reader->stream;
	if (!stream->record_left) {
		if (!bg_read_field(reader, &stream->record_header, BG_TLS_RECORD_HEADER))
			return BG_READ_ON;
		bg_enter_record(reader);
		if (!stream->record_left)
			return BG_READ_ON;
	}
	bg_forget();
	start = reader->at;
	end = reader->end;
	reader->end = bg_min(end, start + stream->record_left);
	result = bg_read_hello(reader);
	reader->end = end;
	stream->record_left -= reader->at - start;
	skipped = bg_min(stream->skip, stream->record_left);
	stream->skip -= skipped;
	stream->record_left -= skipped;
	reader->at += skipped;
	return result;
}

#ifndef __bpf__
/*
 * For the first `length` bytes of a bare ClientHello, as QUIC carries it. BG_READ_ON asks for more.
 * With BG_READ_NAME, `name` is in lower case, without a port or a final dot, and NUL-terminated.
 */
static inline enum bg_read_result bg_hello_server_name(const void *hello, size_t length,
						       char name[BG_NAME_MAX + 1])
{
	struct bg_reader reader;
	int result = BG_READ_ON;

	reader.stream = (struct bg_stream){.protocol = BG_STREAM_TLS};
	for (size_t done = 0; !result && done < length; done += reader.end) {
		reader.at = 0;
		reader.end = bg_min(length - done, BG_BLOCK);
		__builtin_memcpy(reader.window.bytes, (const char *)hello + done, reader.end);
		while (!result && reader.at < reader.end)
			result = bg_read_hello(&reader)
					 ?: reader.stream.protocol == BG_STREAM_TLS
					    ? BG_READ_ON
					    : BG_READ_MALFORMED;
	}
	if (result != BG_READ_NAME)
		return result;
	if (!bg_trim_host(&reader.message))
		return BG_READ_MALFORMED;
	for (size_t i = 0; i < reader.message.host_length; i++) {
		__u8 byte = reader.message.host[i];

		/* A NUL would cut the name short, and no rule holds a question mark. */
		name[i] = byte ? byte | bg_capitals(byte) >> 2 : '?';
	}
	name[reader.message.host_length] = '\0';
	return BG_READ_NAME;
}
#endif
