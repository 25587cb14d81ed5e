/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Text, eight bytes at a time, in buffers whose bounds the verifier can follow. */

#include "datapath/base/types.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a word's first byte is its lowest");

/* A loop whose bound clang cannot merge into another condition and hide from the verifier. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable */
#define bg_up_to(limit, counter) \
	BG_ROLLED for (__u32 counter = 0; counter < (limit); counter = bg_successor(counter))
/* NOLINTEND(bugprone-macro-parentheses) */

BG_INLINE __u32 bg_successor(__u32 number)
{
	number++;
	bg_opaque(number);
	return number;
}

enum {
	BG_BLOCK = 8192,
	BG_HOST_ROOM = 512,
	BG_COPY_STRIDE = 32,
	/* Copies go by whole words, and may run this far past their end. */
	BG_OVERRUN = 64,
};

struct bg_block {
	__u8 bytes[BG_BLOCK + BG_OVERRUN];
};

/* What a request names, as it was sent. */
struct bg_message {
	__u32 host_length, target_length;
	/* Hashing reads backwards, and puts a dot here. */
	__u8 before_host[8];
	__u8 host[BG_HOST_ROOM + BG_OVERRUN];
	/* An HTTP path and query, or a whole DNS message. */
	struct bg_block target;
};

BG_INLINE __u64 bg_word_at(const void *bytes)
{
#ifdef __bpf__
	return *(const __u64 *)bytes;
#else
	__u64 word;

	__builtin_memcpy(&word, bytes, sizeof(word));
	return word;
#endif
}

BG_INLINE __u32 bg_half_word_at(const void *bytes)
{
#ifdef __bpf__
	return *(const __u32 *)bytes;
#else
	__u32 half;

	__builtin_memcpy(&half, bytes, sizeof(half));
	return half;
#endif
}

BG_INLINE void bg_put_word(void *bytes, __u64 word)
{
#ifdef __bpf__
	*(__u64 *)bytes = word;
#else
	__builtin_memcpy(bytes, &word, sizeof(word));
#endif
}

BG_INLINE __u64 bg_block_word(const struct bg_block *block, __u64 at)
{
	return bg_word_at(block->bytes + bg_within(at, BG_BLOCK));
}

BG_INLINE __u8 bg_block_byte(const struct bg_block *block, __u64 at)
{
	return block->bytes[bg_within(at, BG_BLOCK)];
}

/* A big-endian number of 1 to 8 bytes. */
BG_INLINE __u64 bg_block_number(const struct bg_block *block, __u64 at, __u64 bytes)
{
	return __builtin_bswap64(bg_block_word(block, at)) >> ((64 - 8 * bytes) & 63);
}

#define BG_EACH(byte) (0x0101010101010101ULL * (byte))

/* The word that a string of up to eight bytes makes. */
#define BG_TEXT_BYTE(text, i) ((__u64)(__u8)(text "\0\0\0\0\0\0\0")[i] << 8 * (i))
#define BG_TEXT(text)                                                            \
	(BG_TEXT_BYTE(text, 0) | BG_TEXT_BYTE(text, 1) | BG_TEXT_BYTE(text, 2) | \
	 BG_TEXT_BYTE(text, 3) | BG_TEXT_BYTE(text, 4) | BG_TEXT_BYTE(text, 5) | \
	 BG_TEXT_BYTE(text, 6) | BG_TEXT_BYTE(text, 7))

/* These set the top bit of each byte that matches. */
BG_INLINE __u64 bg_bytes_below(__u64 word, __u8 limit)
{
	return ~(((word & BG_EACH(0x7f)) + BG_EACH(0x80 - limit)) | word) & BG_EACH(0x80);
}

BG_INLINE __u64 bg_bytes_equal(__u64 word, __u8 byte)
{
	return bg_bytes_below(word ^ BG_EACH(byte), 1);
}

BG_INLINE __u64 bg_capitals(__u64 word)
{
	return bg_bytes_below(word, 'Z' + 1) & ~bg_bytes_below(word, 'A');
}

/* The index of the first marked byte. There must be one. */
BG_INLINE __u64 bg_first_match(__u64 matches)
{
	return ((matches & -matches) >> 7) * 0x0001020304050607ULL >> 56;
}

BG_INLINE bool bg_is_decimal(__u8 byte)
{
	return (__u8)(byte - '0') < 10;
}

BG_GLOBAL int bg_block_copy(struct bg_block *to, __u64 to_at, const struct bg_block *from,
			    __u64 from_at, __u64 length)
{
	if (!to || !from)
		return 0;
	BG_ROLLED
	for (__u64 done = 0; done < BG_BLOCK && done < length; done += BG_COPY_STRIDE) {
		const __u8 *source = from->bytes + bg_within(from_at + done, BG_BLOCK);
		__u8 *destination = to->bytes + bg_within(to_at + done, BG_BLOCK);

		for (int i = 0; i < BG_COPY_STRIDE; i += 8)
			bg_put_word(destination + i, bg_word_at(source + i));
	}
	return 0;
}

/* A host that outgrows its room keeps a length that bg_trim_host() refuses. */
BG_GLOBAL int bg_append_host(struct bg_message *message, const struct bg_block *from, __u64 at,
			     __u64 length)
{
	__u64 start;

	if (!message || !from)
		return 0;
	start = message->host_length;
	message->host_length = bg_min(start + length, BG_HOST_ROOM);
	BG_ROLLED
	for (__u64 done = 0; done < BG_HOST_ROOM; done += BG_COPY_STRIDE) {
		const __u8 *source = from->bytes + bg_within(at + done, BG_BLOCK);
		__u8 *destination = message->host + bg_within(start + done, BG_HOST_ROOM);

		for (int i = 0; i < BG_COPY_STRIDE; i += 8)
			bg_put_word(destination + i, bg_word_at(source + i));
		if (done + BG_COPY_STRIDE >= length)
			break;
	}
	return 0;
}

BG_INLINE __u8 bg_host_byte(const struct bg_message *message, __u64 at)
{
	return message->host[bg_within(at, BG_HOST_ROOM)];
}

/* Takes off a port and a final dot. False if what is left is empty or too long for a name. */
BG_GLOBAL int bg_trim_host(struct bg_message *message)
{
	const __u64 port_digits_max = 16;
	__u64 length;

	if (!message)
		return false;
	length = message->host_length;
	if (length >= BG_HOST_ROOM)
		return false;
	BG_ROLLED
	for (__u64 back = 1; back <= port_digits_max && back <= length; back++) {
		__u8 byte = bg_host_byte(message, length - back);

		if (byte == ':')
			message->host_length = length - back;
		if (!bg_is_decimal(byte))
			break;
	}
	bg_forget();
	length = message->host_length;
	if (length && bg_host_byte(message, length - 1) == '.')
		message->host_length = --length;
	return length - 1 < BG_NAME_MAX;
}
