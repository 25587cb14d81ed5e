/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "quic/hello.h"

#include <string.h>

#include "datapath/parse/quic.h"
#include "datapath/parse/tls.h"

enum { FRAME_PADDING, FRAME_PING, FRAME_ACK, FRAME_ACK_ECN, FRAME_CRYPTO = 6 };

struct cursor {
	const uint8_t *at, *end;
};

static bool read_number(struct cursor *cursor, uint64_t *number)
{
	uint8_t bytes[8] = {0};
	size_t size;

	if (cursor->at == cursor->end)
		return false;
	size = bg_quic_number_size(*cursor->at);
	if (size > (size_t)(cursor->end - cursor->at))
		return false;
	memcpy(bytes, cursor->at, size);
	cursor->at += size;
	*number = bg_quic_number(bytes);
	return true;
}

static bool skip_numbers(struct cursor *cursor, uint64_t count)
{
	for (uint64_t ignored; count; count--)
		if (!read_number(cursor, &ignored))
			return false;
	return true;
}

static bool skip_acknowledgement(struct cursor *cursor, bool with_ecn)
{
	uint64_t ranges;

	return skip_numbers(cursor, 2) && read_number(cursor, &ranges) &&
	       skip_numbers(cursor, 1 + 2 * ranges + (with_ecn ? 3 : 0));
}

static bool has_arrived(const struct bg_quic_hello *hello, size_t offset)
{
	return hello->arrived[offset / 8] >> offset % 8 & 1;
}

/* Where frames overlap the first stands, as it does at a server. */
static bool read_crypto(struct cursor *cursor, struct bg_quic_hello *hello)
{
	uint64_t offset, length;

	if (!read_number(cursor, &offset) || !read_number(cursor, &length) ||
	    length > (size_t)(cursor->end - cursor->at))
		return false;
	for (size_t i = 0; i < length && offset < BG_QUIC_HELLO_MAX; i++, offset++) {
		if (!has_arrived(hello, offset))
			hello->bytes[offset] = cursor->at[i];
		hello->arrived[offset / 8] |= 1 << offset % 8;
	}
	cursor->at += length;
	return true;
}

/* False at the end, and at a frame after which a server would read no more either. */
static bool read_frame(struct cursor *cursor, struct bg_quic_hello *hello)
{
	uint64_t type;

	while (cursor->at < cursor->end && *cursor->at == FRAME_PADDING)
		cursor->at++;
	if (!read_number(cursor, &type))
		return false;
	if (type == FRAME_ACK || type == FRAME_ACK_ECN)
		return skip_acknowledgement(cursor, type == FRAME_ACK_ECN);
	return type == FRAME_CRYPTO ? read_crypto(cursor, hello) : type <= FRAME_PING;
}

enum bg_hello_state bg_quic_hello_add(struct bg_quic_hello *hello, const uint8_t *frames,
				      size_t length, char name[BG_NAME_MAX + 1])
{
	struct cursor cursor = {frames, frames + length};

	while (read_frame(&cursor, hello))
		;
	while (hello->whole < BG_QUIC_HELLO_MAX && has_arrived(hello, hello->whole))
		hello->whole++;
	switch (bg_hello_server_name(hello->bytes, hello->whole, name)) {
	case BG_READ_NAME:
		return BG_HELLO_NAMED;
	case BG_READ_NO_NAME:
		return BG_HELLO_NAMELESS;
	case BG_READ_MALFORMED:
		return BG_HELLO_MALFORMED;
	default:
		return hello->whole == BG_QUIC_HELLO_MAX ? BG_HELLO_TOO_LONG : BG_HELLO_INCOMPLETE;
	}
}
