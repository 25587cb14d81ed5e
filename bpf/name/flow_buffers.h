/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * A small pool for the few flows that need bytes kept between packets: an unfinished name or path,
 * or segments that came early. When it runs out an old buffer is taken from its owner, so a flood
 * must keep up its rate, and cannot just sit on the pool.
 */

#include "name/flows.h"

enum { BG_BUFFERS = 256, BG_BUFFER_PROBES = 8, BG_PIECES = 32 };

/* Other owners are made from a flow's id. */
enum { BG_BUFFER_FREE, BG_BUFFER_BUSY };

struct bg_piece {
	__u32 sequence;
	__u16 at, length;
};

struct bg_flow_buffer {
	__u64 owner;
	__u32 taken;
	/* Early segments lie one after another in the message's target. */
	__u32 piece_count;
	struct bg_piece pieces[BG_PIECES];
	struct bg_message message;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, BG_BUFFERS);
	__type(key, __u32);
	__type(value, struct bg_flow_buffer);
} bg_n_buffers SEC(".maps");

BG_INLINE __u64 bg_message_owner(const struct bg_flow *flow)
{
	return flow->id | 3;
}

BG_INLINE __u64 bg_early_owner(const struct bg_flow *flow)
{
	return bg_message_owner(flow) - 1;
}

/* NULL if it has been taken. Otherwise nobody else can touch it until bg_unlock_buffer(). */
BG_INLINE struct bg_flow_buffer *bg_lock_buffer(__u32 handle, __u64 owner)
{
	struct bg_flow_buffer *buffer = bg_array_at(&bg_n_buffers, handle - 1);

	if (!buffer || __sync_val_compare_and_swap(&buffer->owner, owner, BG_BUFFER_BUSY) != owner)
		return NULL;
	return buffer;
}

BG_INLINE void bg_unlock_buffer(struct bg_flow_buffer *buffer, __u64 owner)
{
	__sync_lock_test_and_set(&buffer->owner, owner);
}

BG_GLOBAL int bg_free_buffer(__u32 handle, __u64 owner)
{
	struct bg_flow_buffer *buffer = bg_array_at(&bg_n_buffers, handle - 1);

	return buffer &&
	       __sync_val_compare_and_swap(&buffer->owner, owner, BG_BUFFER_FREE) == owner;
}

/* The handle of an empty buffer, or zero. */
BG_GLOBAL int bg_take_buffer(__u64 owner)
{
	__u32 first = bpf_get_prandom_u32(), now = bpf_ktime_get_ns() >> 16, chosen = 0, oldest = 0;
	struct bg_flow_buffer *buffer;
	__u64 previous;

	BG_ROLLED
	for (__u32 i = 0; i < BG_BUFFER_PROBES; i++) {
		__u32 index = (first + i) % BG_BUFFERS, age;

		buffer = bg_array_at(&bg_n_buffers, index);
		if (!buffer)
			return 0;
		age = buffer->owner == BG_BUFFER_FREE ? ~0U : now - buffer->taken;
		if (buffer->owner != BG_BUFFER_BUSY && age >= oldest) {
			oldest = age;
			chosen = index + 1;
		}
	}
	buffer = bg_array_at(&bg_n_buffers, chosen - 1);
	previous = buffer ? bg_read_once(buffer->owner) : BG_BUFFER_BUSY;
	if (previous == BG_BUFFER_BUSY || !(buffer = bg_lock_buffer(chosen, previous)))
		return 0;
	buffer->taken = now;
	buffer->piece_count = buffer->message.target_length = 0;
	bg_unlock_buffer(buffer, owner);
	return chosen;
}

BG_GLOBAL int bg_copy_message(struct bg_message *to, const struct bg_message *from)
{
	if (!to || !from)
		return 0;
	to->host_length = from->host_length;
	to->target_length = from->target_length;
	BG_ROLLED
	for (__u32 at = 0; at < BG_HOST_ROOM && at < from->host_length; at += 8)
		bg_put_word(to->host + at, bg_word_at(from->host + at));
	return bg_block_copy(&to->target, 0, &from->target, 0, from->target_length);
}

BG_GLOBAL int bg_save_message(struct bg_flow *flow, const struct bg_message *message)
{
	struct bg_flow_buffer *buffer;

	if (!flow)
		return 0;
	/* A handle that leads nowhere still tells the next packet that something is missing. */
	flow->message_buffer = bg_take_buffer(bg_message_owner(flow)) ?: BG_BUFFERS + 1;
	buffer = bg_lock_buffer(flow->message_buffer, bg_message_owner(flow));
	if (!buffer)
		return 0;
	bg_copy_message(&buffer->message, message);
	bg_unlock_buffer(buffer, bg_message_owner(flow));
	return 0;
}

/* Frees the buffer. False if it was lost. */
BG_GLOBAL int bg_restore_message(struct bg_flow *flow, struct bg_message *message)
{
	struct bg_flow_buffer *buffer;

	if (!flow)
		return false;
	buffer = bg_lock_buffer(flow->message_buffer, bg_message_owner(flow));
	flow->message_buffer = 0;
	if (!buffer)
		return false;
	bg_copy_message(message, &buffer->message);
	bg_unlock_buffer(buffer, BG_BUFFER_FREE);
	return true;
}

/* Sequence numbers wrap. */
BG_INLINE __s32 bg_distance(__u32 from, __u32 to)
{
	return to - from;
}

enum { BG_NO_PIECE_YET = -1, BG_NO_PIECE_LEFT = -2 };

/* The piece that holds `length` bytes from `sequence`, or whether any lies further on. */
BG_GLOBAL int bg_find_piece(const struct bg_flow_buffer *buffer, __u32 sequence, __u32 length)
{
	int found = BG_NO_PIECE_LEFT;

	BG_ROLLED
	for (__u32 i = 0; buffer && i < BG_PIECES && i < buffer->piece_count; i++) {
		__s32 into = bg_distance(buffer->pieces[i].sequence, sequence);

		if (into < 0)
			found = BG_NO_PIECE_YET;
		else if (into + length <= buffer->pieces[i].length)
			return i;
	}
	return found;
}

/* A size for bg_load_bytes() that the verifier knows to be 1 to BG_BLOCK, as `length` must be. */
BG_INLINE __u32 bg_block_size(__u32 length)
{
	return bg_within(length - 1, BG_BLOCK) + 1;
}

/* Keeps the segment that is in `window`. False if there is no room for all of it. */
BG_GLOBAL int bg_keep_early(struct bg_flow *flow, const struct bg_block *window, __u32 sequence,
			    __u32 length)
{
	struct bg_flow_buffer *buffer;
	__u32 at, room;
	bool kept;

	if (!flow)
		return false;
	flow->early_buffer = flow->early_buffer ?: bg_take_buffer(bg_early_owner(flow));
	buffer = bg_lock_buffer(flow->early_buffer, bg_early_owner(flow));
	if (!buffer) {
		flow->early_buffer = 0;
		return false;
	}
	at = buffer->message.target_length;
	room = bg_min(length, BG_BLOCK - at);
	kept = bg_find_piece(buffer, sequence, length) >= 0;
	if (!kept && room && buffer->piece_count < BG_PIECES) {
		buffer->pieces[bg_within(buffer->piece_count++, BG_PIECES)] =
			(struct bg_piece){sequence, at, room};
		bg_block_copy(&buffer->message.target, at, window, 0, room);
		buffer->message.target_length = at + room;
		kept = room == length;
	}
	bg_unlock_buffer(buffer, bg_early_owner(flow));
	return kept;
}

/* Fills the window from an early segment. Returns the length, 0 if none has it, -1 if all are lost.
 */
BG_GLOBAL int bg_recall_early(struct bg_flow *flow, struct bg_block *window, __u32 sequence)
{
	struct bg_flow_buffer *buffer;
	int index, length = 0;

	if (!flow)
		return 0;
	buffer = bg_lock_buffer(flow->early_buffer, bg_early_owner(flow));
	if (!buffer) {
		flow->early_buffer = 0;
		return -1;
	}
	index = bg_find_piece(buffer, sequence, 1);
	if (index >= 0) {
		const struct bg_piece *piece = &buffer->pieces[bg_within(index, BG_PIECES)];
		__u32 into = sequence - piece->sequence;

		length = piece->length - into;
		bg_block_copy(window, 0, &buffer->message.target, piece->at + into, length);
	} else if (index == BG_NO_PIECE_LEFT) {
		flow->early_buffer = 0;
	}
	bg_unlock_buffer(buffer, flow->early_buffer ? bg_early_owner(flow) : BG_BUFFER_FREE);
	return length;
}
