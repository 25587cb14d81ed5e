/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * Finds the ruling on a host and a path. The keys that a rule for them could have are tried from
 * the widest to the narrowest: each suffix of the host, the host and "/", each prefix of the path.
 */

#include "datapath/control.h"
#include "datapath/name_hash.h"
#include "datapath/overlay_lookup.h"
#include "datapath/url.h"

enum { BG_SUFFIXES_MAX = 256, BG_QUICK_SUFFIXES = 8, BG_PATH_STRIDE = 32 };

/* Working memory for one lookup. It needs no setting up. */
struct bg_name_query {
	__u32 suffixes;
	/* How much of the message's target is a path. */
	__u32 path_length;
	/* Of `text`: zero until something needs it. */
	__u32 length;
	/* The narrowest key so far: where it lies in `text`, and its hashes. */
	__u32 start, end;
	struct bg_overlay_key key;
	bool has_digest, has_path, in_query, listed_paths;
	/* What the image and the overlay have said so far. */
	__u32 ruling, marks;
	__u8 suffix_lengths[BG_SUFFIXES_MAX];
	__u64 suffix_hashes[BG_SUFFIXES_MAX];
	/* The canonical key, behind room for the event that reports it. */
	struct bg_event event;
	__u8 text[BG_KEY_ROOM + 8];
	struct bg_url_state url;
};

struct bg_name_search {
	const struct bg_image *image;
	const struct bg_control *control;
	bg_overlay_ref bans, exemptions;
	struct bg_message *message;
	struct bg_name_query *query;
	struct bg_gate_counts *counts;
};

/* Calls `step` until it returns true. The verifier does not follow each round. */
#ifdef __bpf__
#define bg_repeat(limit, step, context) bpf_loop(limit, step, context, 0)
#else
#define bg_repeat(limit, step, context) \
	for (__u32 round = 0; round < (limit) && !step(round, context); round++)
#endif

/* Shortest first. The last is the whole host. */
BG_GLOBAL int bg_hash_suffixes(struct bg_name_query *query, struct bg_message *message, __u64 hash)
{
	__u64 length;
	__u32 count;

	if (!query || !message)
		return 0;
	bg_put_word(message->before_host, (__u64)'.' << 56);
	/* To the verifier the count is any number, so words with different dots leave one state. */
	query->suffixes = 0;
	bg_forget();
	count = query->suffixes;
	length = message->host_length;
	BG_ROLLED
	for (__u64 done = 0; done <= BG_NAME_MAX && done <= length; done += 8) {
		const __u8 *at = (const __u8 *)message + bg_within(length - done, 256);
		__u64 word = __builtin_bswap64(
			bg_word_at(at + offsetof(struct bg_message, before_host)));
		__u64 dots = bg_bytes_equal(word, '.');

		word = bg_fold_case(word);
		BG_ROLLED
		for (int i = 0; i < 8 && dots; i++, dots &= dots - 1) {
			__u64 slot = bg_within(count++, BG_SUFFIXES_MAX);

			query->suffix_hashes[slot] =
				bg_host_hash_step(hash, word & (((dots & -dots) >> 7) - 1));
			query->suffix_lengths[slot] = done + bg_first_marked(dots);
		}
		hash = bg_host_hash_step(hash, word);
	}
	query->suffixes = count;
	return count;
}

BG_INLINE __u64 bg_suffix_hash(const struct bg_name_query *query, __u64 index)
{
	return query->suffix_hashes[bg_within(index, BG_SUFFIXES_MAX)];
}

/* Of the host and "/". */
BG_INLINE __u64 bg_root_hash(const struct bg_name_query *query)
{
	return bg_path_hash_step(bg_suffix_hash(query, query->suffixes - 1), '/');
}

BG_INLINE __u8 *bg_path_text(struct bg_name_query *query, const struct bg_message *message)
{
	return query->text + bg_within(message->host_length, 256);
}

/* Leaves the host, in lower case, and a slash. */
BG_GLOBAL int bg_write_host(struct bg_name_query *query, const struct bg_message *message)
{
	if (!query || !message || query->length)
		return 0;
	BG_ROLLED
	for (__u64 done = 0; done < BG_NAME_MAX && done < message->host_length; done += 8) {
		__u64 word = bg_word_at(message->host + done);

		bg_put_word(query->text + done, word | bg_capitals(word) >> 2);
	}
	*bg_path_text(query, message) = '/';
	query->length = message->host_length + 1;
	return 0;
}

BG_GLOBAL int bg_write_path_byte(struct bg_name_query *query, const struct bg_message *message,
				 __u64 at)
{
	if (query && message)
		bg_url_step(&query->url, bg_path_text(query, message),
			    bg_block_byte(&message->target, at));
	return 0;
}

BG_GLOBAL int bg_write_path_bytes(struct bg_name_query *query, const struct bg_message *message,
				  __u64 at)
{
	BG_ROLLED
	for (__u64 i = 0; query && i < 128 && at + i < query->path_length; i++)
		bg_write_path_byte(query, message, at + i);
	return 0;
}

/* Copies a path that is canonical as it stands, as most are. False for any other. */
BG_GLOBAL int bg_copy_plain_path(struct bg_name_query *query, const struct bg_message *message)
{
	__u8 previous = 0;

	if (!query || !message || message->target.bytes[0] != '/' ||
	    message->host_length + query->path_length > BG_URL_MAX)
		return false;
	BG_ROLLED
	for (__u64 done = 0; done < BG_URL_MAX; done += 8) {
		__u64 word = bg_word_at(message->target.bytes + done);
		__u64 left = bg_read_once(query->path_length) - done;

		bg_put_word(bg_path_text(query, message) + done, word);
		if (left <= 8) {
			__u64 beyond = ~0ULL << 1 << ((8 * left - 1) & 63);

			word = (word & ~beyond) | (BG_EACH('a') & beyond);
			return !bg_url_word_needs_work(previous, word);
		}
		if (bg_url_word_needs_work(previous, word))
			return false;
		previous = word >> 56;
	}
	return false;
}

/* Completes `text`. */
BG_GLOBAL int bg_write_path(struct bg_name_query *query, const struct bg_message *message)
{
	if (!query || !message)
		return 0;
	bg_write_host(query, message);
	if (query->has_path || !query->path_length)
		return 0;
	query->has_path = true;
	if (bg_copy_plain_path(query, message)) {
		query->length = message->host_length + query->path_length;
		return 0;
	}
	bg_url_start(&query->url, bg_path_text(query, message), BG_URL_MAX - message->host_length);
	BG_ROLLED
	for (__u64 at = 0; at < BG_BLOCK && at < query->path_length; at += 128)
		bg_write_path_bytes(query, message, at);
	query->length =
		message->host_length + bg_url_finish(&query->url, bg_path_text(query, message));
	return 0;
}

/* Lengthens the key by up to a stride. True if a rule could end where it now does. */
BG_GLOBAL int bg_next_prefix(struct bg_name_query *query)
{
	if (!query)
		return false;
	BG_ROLLED
	for (int i = 0; i < BG_PATH_STRIDE; i++) {
		const __u8 *text = query->text + bg_within(query->end++, BG_KEY_ROOM);

		query->key.hash = bg_path_hash_step(query->key.hash, text[0]);
		query->in_query |= text[0] == '?';
		if (query->end >= query->length ||
		    bg_url_rule_may_end(text[0], text[1], query->in_query))
			return true;
		bg_forget();
	}
	return false;
}

BG_GLOBAL int bg_digest_key(struct bg_name_query *query, const struct bg_message *message,
			    __u64 key0, __u64 key1)
{
	struct bg_name_digest digest;

	if (!query || query->has_digest)
		return 0;
	bg_write_host(query, message);
	digest = bg_siphash(key0, key1, query->text, query->start, query->end - query->start);
	query->key.high = digest.high;
	query->key.low = digest.low;
	query->has_digest = true;
	return 0;
}

BG_INLINE void bg_need_digest(const struct bg_name_search *search)
{
	const __u64 *secret = search->control->secret;
	bool is_url = search->query->end > search->message->host_length;

	bg_digest_key(search->query, search->message, secret[BG_SECRET_DIGEST],
		      is_url ? secret[BG_SECRET_URL] : secret[BG_SECRET_DOMAIN]);
}

BG_INLINE __u32 bg_name_bucket_find(const struct bg_name_bucket *bucket, __u64 high, __u32 low)
{
	for (int i = 0; i < BG_NAME_SLOTS; i++)
		if (bucket->slots[i].high == high && bucket->slots[i].low == low)
			return bucket->slots[i].entry;
	return 0;
}

BG_INLINE __u32 bg_find_name_entry(const struct bg_image *image, __u64 high, __u32 low)
{
	const struct bg_name_index *index = &image->names;
	const struct bg_name_bucket *first =
		bg_image_at(image, index->buckets_offset +
					   sizeof(*first) * bg_first_bucket(high, index->buckets));
	const struct bg_name_bucket *second =
		bg_image_at(image, index->buckets_offset +
					   sizeof(*first) * bg_second_bucket(high, index->buckets));

	if (!first || !second)
		return 0;
	/* Starts the second cache miss beside the first. */
	(void)bg_read_once(second->slots[0].low);
	return bg_name_bucket_find(first, high, low) ?: bg_name_bucket_find(second, high, low);
}

BG_INLINE void bg_ask_image(const struct bg_name_search *search)
{
	const struct bg_gate *gate = &search->image->gates[BG_GATE_NAMES];
	struct bg_name_query *query = search->query;
	__u32 entry;

	if (!gate->words)
		return;
	if (!bg_gate_says_maybe(search->image, gate, query->key.hash)) {
		search->counts->negatives++;
		return;
	}
	bg_need_digest(search);
	entry = bg_find_name_entry(search->image, query->key.high, query->key.low);
	if (!entry) {
		search->counts->false_positives++;
		return;
	}
	search->counts->hits++;
	if (entry & BG_NAME_HAS_PATHS)
		query->listed_paths = true;
	if (entry & BG_NAME_OVERRIDES || (bg_ruling)entry > query->ruling)
		query->ruling = (bg_ruling)entry;
}

BG_GLOBAL int bg_overlay_may_hold_name(bg_overlay_ref table, __u64 hash)
{
	void *lines = bg_overlay_open(table);
	const struct bg_overlay_header *header = bg_overlay_header(lines);
	struct bg_overlay_key key = {.hash = hash, .shape = BG_SHAPE_NAME};

	return header && bg_overlay_says_maybe(lines, header, bg_overlay_hash(header, &key));
}

BG_INLINE bool bg_overlay_has_names(const struct bg_name_search *search, enum bg_overlay_id id)
{
	return search->control->hints[id].names;
}

BG_INLINE void bg_ask_overlay(const struct bg_name_search *search, enum bg_overlay_id id)
{
	bg_overlay_ref table = id == BG_OVERLAY_BANS ? search->bans : search->exemptions;
	struct bg_name_query *query = search->query;

	if (!bg_overlay_has_names(search, id) || !bg_overlay_may_hold_name(table, query->key.hash))
		return;
	bg_need_digest(search);
	query->marks |= bg_overlay_find(table, &query->key, NULL);
}

BG_INLINE bool bg_path_matters(const struct bg_name_search *search)
{
	return search->query->path_length &&
	       (search->query->listed_paths || bg_overlay_has_names(search, BG_OVERLAY_BANS) ||
		(search->query->ruling && bg_overlay_has_names(search, BG_OVERLAY_EXEMPTIONS)));
}

/* Every name has a top-level suffix, so a false positive on one would slow them all. */
BG_INLINE __u32 bg_first_suffix(const struct bg_name_search *search)
{
	return !(search->image->names.top_level_keys |
		 search->control->hints[BG_OVERLAY_BANS].names |
		 search->control->hints[BG_OVERLAY_EXEMPTIONS].names);
}

BG_INLINE bool bg_may_match_urls(const struct bg_name_search *search)
{
	return search->image->names.url_keys | search->control->hints[BG_OVERLAY_BANS].names |
	       search->control->hints[BG_OVERLAY_EXEMPTIONS].names;
}

/* Tries one more key. True after the last. */
static inline long bg_try_next_key(__u32 round, void *context)
{
	const struct bg_name_search *search = context;
	struct bg_name_query *query = search->query;
	__u32 index = round + bg_first_suffix(search), host_length = search->message->host_length;

	if (index < query->suffixes) {
		query->start =
			host_length - query->suffix_lengths[bg_within(index, BG_SUFFIXES_MAX)];
		query->end = host_length;
		query->key.hash = bg_suffix_hash(query, index);
	} else if (index == query->suffixes) {
		query->start = 0;
		query->end = host_length + 1;
		query->key.hash = bg_root_hash(query);
	} else {
		bg_write_path(query, search->message);
		if (query->end >= query->length)
			return true;
		if (!bg_next_prefix(query))
			return false;
	}
	query->has_digest = false;
	bg_forget();
	bg_ask_image(search);
	bg_ask_overlay(search, BG_OVERLAY_BANS);
	bg_ask_overlay(search, BG_OVERLAY_EXEMPTIONS);
	if (index + 1 < query->suffixes)
		return false;
	return index < query->suffixes ? !bg_may_match_urls(search) : !bg_path_matters(search);
}

BG_GLOBAL int bg_may_be_banned_name(bg_overlay_ref bans, const struct bg_name_query *query)
{
	if (!query)
		return false;
	BG_ROLLED
	for (__u32 i = 0; i < BG_QUICK_SUFFIXES && i < query->suffixes; i++)
		if (bg_overlay_may_hold_name(bans, query->suffix_hashes[i]))
			return true;
	return bg_overlay_may_hold_name(bans, bg_root_hash(query));
}

/* Whether the gates alone clear the name, as they do nearly every clean one. */
BG_INLINE bool bg_gates_clear_name(const struct bg_name_search *search)
{
	const struct bg_image *image = search->image;
	const struct bg_gate *gate = &image->gates[BG_GATE_NAMES];
	const struct bg_name_query *query = search->query;
	__u32 first = bg_first_suffix(search), count = query->suffixes;

	if (count > BG_QUICK_SUFFIXES)
		return false;
	if (bg_overlay_has_names(search, BG_OVERLAY_BANS) &&
	    (search->query->path_length > 1 || bg_may_be_banned_name(search->bans, query)))
		return false;
	if (!gate->words)
		return true;
	BG_ROLLED
	for (__u32 i = first; i < BG_QUICK_SUFFIXES && i < count; i++)
		if (bg_gate_says_maybe(image, gate, bg_suffix_hash(query, i)))
			return false;
	if (image->names.url_keys) {
		if (bg_gate_says_maybe(image, gate, bg_root_hash(query)))
			return false;
		count++;
	}
	search->counts->negatives += count - first;
	return true;
}

/*
 * The winning ruling, allows included. The host is 1 to BG_NAME_MAX bytes long. An allow in the
 * overlay that has nothing to outrank is only found by a `thorough` search.
 */
BG_INLINE bg_ruling bg_search_name(struct bg_name_search *search, __u32 path_length, bool thorough)
{
	struct bg_name_query *query = search->query;

	query->length = 0;
	query->path_length = path_length;
	query->has_path = false;
	bg_hash_suffixes(query, search->message, search->control->secret[BG_SECRET_GATE]);
	if (bg_likely(!thorough && bg_gates_clear_name(search)))
		return 0;
	query->ruling = query->marks = 0;
	query->in_query = query->listed_paths = false;
	query->key.shape = BG_SHAPE_NAME;
	bg_repeat(BG_SUFFIXES_MAX + BG_URL_MAX, bg_try_next_key, search);
	if (!thorough && !query->ruling && !(query->marks & BG_MARK_BAN))
		return 0;
	return bg_ruling_max(query->ruling, bg_marks_ruling(query->marks));
}
