/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * The parsers read a stream through a window, and can stop and resume at any byte. All that they
 * need between two windows is a struct bg_stream and, inside a name or a path, the message so far.
 */

#include "datapath/base/text.h"

enum bg_protocol {
	/* Between messages. The next byte decides. */
	BG_STREAM_START,
	BG_STREAM_TLS,
	BG_STREAM_HTTP,
	BG_STREAM_DNS,
	/* Some other protocol, which may yet turn to TLS. */
	BG_STREAM_OTHER,
	/* TLS past its hello. */
	BG_STREAM_ENCRYPTED,
};

/* About the current message. */
enum bg_stream_flag {
	/* Its name has been found, or it is known to have none. */
	BG_STREAM_NAMED = 1,
	BG_STREAM_TUNNEL = 2,
	/* The request line names the host. */
	BG_STREAM_ABSOLUTE = 4,
	BG_STREAM_CHUNKED = 8,
	BG_STREAM_HAS_BODY = 16,
	BG_STREAM_TRAILERS = 32,
	/* There was no room to keep its path between two segments. */
	BG_STREAM_PATH_LOST = 64,
};

enum bg_read_result {
	/* Call again, with a new window if this one is used up. */
	BG_READ_ON,
	/* The message holds a host, or a whole DNS message. */
	BG_READ_NAME,
	BG_READ_NO_NAME,
	BG_READ_MALFORMED,
};

/* A big-endian number that may arrive in pieces. */
struct bg_field {
	__u64 value : 56, bytes : 8;
};

struct bg_stream {
	__u8 protocol, stage;
	/* enum bg_stream_flag */
	__u8 flags;
	/* How much of an HTTP method, scheme or header name has been read. */
	__u8 matched;
	/* What is left of a TLS record or a DNS message. */
	__u16 record_left;
	union {
		/* What is left of a server name. */
		__u16 name_left;
		/* For HTTP: the stage that follows this line, and its first letter. */
		struct {
			__u8 after_line, initial;
		};
	};
	struct bg_field field;
	union {
		struct {
			struct bg_field record_header;
			/* Of the handshake message: bytes to pass over, and bytes after those. */
			__u32 skip, left;
		};
		/* The length of an HTTP body or chunk. */
		__u64 body;
	};
};

struct bg_reader {
	/* A parser skips bytes that have not come yet by moving `at` past `end`. */
	__u32 at, end;
	struct bg_stream stream;
	/* The last whole field. */
	__u64 number;
	struct bg_message message;
	struct bg_block window;
};

BG_INLINE __u8 bg_peek(const struct bg_reader *reader)
{
	return bg_block_byte(&reader->window, reader->at);
}

BG_GLOBAL int bg_read_field_piece(struct bg_reader *reader, struct bg_field *field, __u64 size)
{
	__u64 take, value;

	if (!reader || !field || reader->at >= reader->end)
		return false;
	take = bg_min(size - field->bytes, reader->end - reader->at);
	value = (__u64)field->value << (8 * take & 63) |
		bg_block_number(&reader->window, reader->at, take);
	reader->at += take;
	if (field->bytes + take < size) {
		*field = (struct bg_field){value, field->bytes + take};
		return false;
	}
	*field = (struct bg_field){0};
	reader->number = value;
	return true;
}

/* True once all `size` bytes, at most 7, have come and made `reader->number`. */
BG_INLINE bool bg_read_field(struct bg_reader *reader, struct bg_field *field, __u64 size)
{
	__u64 at = reader->at;

	if (bg_unlikely(field->bytes || at + size > reader->end))
		return bg_read_field_piece(reader, field, size);
	reader->number = bg_block_number(&reader->window, at, size);
	reader->at = at + size;
	return true;
}
