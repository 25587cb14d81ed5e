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

struct bg_suffix {
	__u64 hash, length;
};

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
	/* Where in `text` the rule with that ruling is. The end is zero if an exception hides it.
	 */
	__u32 rule_start, rule_end;
	/* The keys worth trying. The host and "/" counts as the suffix after the last. */
	__u32 first, last;
	/* One more than the last of them that the gate says maybe to, or zero. */
	__u32 wanted;
	struct bg_suffix suffix[BG_SUFFIXES_MAX];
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

/* Zero, but to the verifier any number, so that words with different dots leave it one state. */
BG_INLINE __u32 bg_no_suffixes(struct bg_name_query *query)
{
	query->suffixes = 0;
	bg_forget();
	return query->suffixes;
}

/* The eight bytes that end after `length` bytes of the host. */
BG_INLINE __u8 *bg_before_host(struct bg_message *message, __u64 length)
{
	return (__u8 *)message + bg_within(length, 256) + offsetof(struct bg_message, before_host);
}

/* Takes the reversed word that comes before the last `done` bytes. Each dot in it ends a suffix. */
BG_INLINE __u64 bg_hash_suffix_word(struct bg_name_query *query, __u32 *count, __u64 hash,
				    __u64 word, __u32 done)
{
	__u64 dots = bg_bytes_equal(word, '.');

	word = bg_fold_case(word);
	BG_ROLLED
	for (int i = 0; i < 8 && dots; i++, dots &= dots - 1) {
		struct bg_suffix *suffix = &query->suffix[bg_within((*count)++, BG_SUFFIXES_MAX)];

		suffix->hash = bg_host_hash_step(hash, word & (((dots & -dots) >> 7) - 1));
		suffix->length = done + bg_first_marked(dots);
	}
	return bg_host_hash_step(hash, word);
}

/* The hash of the host and "/" goes after those of the suffixes. */
BG_INLINE void bg_end_suffixes(struct bg_name_query *query, __u32 count)
{
	query->suffixes = count;
	query->suffix[bg_within(count, BG_SUFFIXES_MAX)].hash =
		bg_path_hash_step(query->suffix[bg_within(count - 1, BG_SUFFIXES_MAX)].hash, '/');
}

/* Shortest first. The last is the whole host. */
BG_GLOBAL int bg_hash_suffixes(struct bg_name_query *query, struct bg_message *message, __u64 hash)
{
	__u64 length;
	__u32 count;

	if (!query || !message)
		return 0;
	bg_put_word(message->before_host, (__u64)'.' << 56);
	count = bg_no_suffixes(query);
	length = message->host_length;
	BG_ROLLED
	for (__u64 done = 0; done <= BG_NAME_MAX && done <= length; done += 8)
		hash = bg_hash_suffix_word(
			query, &count, hash,
			__builtin_bswap64(bg_word_at(bg_before_host(message, length - done))),
			done);
	bg_end_suffixes(query, count);
	return 0;
}

BG_INLINE __u64 bg_suffix_hash(const struct bg_name_query *query, __u64 index)
{
	return query->suffix[bg_within(index, BG_SUFFIXES_MAX)].hash;
}

BG_INLINE __u8 *bg_path_text(struct bg_name_query *query, const struct bg_message *message)
{
	return query->text + bg_within(message->host_length, 256);
}

/* Leaves the host, in lower case, and a slash. */
BG_INLINE void bg_write_host(struct bg_name_query *query, const struct bg_message *message)
{
	if (query->length)
		return;
	BG_ROLLED
	for (__u64 done = 0; done < BG_NAME_MAX && done < message->host_length; done += 8) {
		__u64 word = bg_word_at(message->host + done);

		bg_put_word(query->text + done, word | bg_capitals(word) >> 2);
	}
	*bg_path_text(query, message) = '/';
	query->length = message->host_length + 1;
	bg_forget();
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

	if (!query || !message || query->has_digest)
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

BG_INLINE bool bg_name_gate_says_maybe(const struct bg_image *image, __u64 hash)
{
	const struct bg_gate *gate = &image->gates[BG_GATE_NAMES];

	return bg_gate_says_maybe(image, gate, bg_seeded_hash(hash, gate->seed));
}

BG_INLINE __u32 bg_name_bucket_find(const struct bg_name_bucket *bucket,
				    const struct bg_overlay_key *key)
{
	for (int i = 0; bucket && i < BG_NAME_SLOTS; i++)
		if (bucket->slots[i].high == key->high && bucket->slots[i].low == (__u32)key->low)
			return bucket->slots[i].entry;
	return 0;
}

/* The quick hash picks the buckets, so they can be fetched before the digest is known. */
BG_INLINE const struct bg_name_bucket *bg_name_bucket_of(const struct bg_image *image, __u64 hash,
							 bool second)
{
	__u64 seeded = bg_seeded_hash(hash, image->gates[BG_GATE_NAMES].seed);
	__u64 index = second ? bg_second_bucket(seeded, image->names.buckets)
			     : bg_first_bucket(seeded, image->names.buckets);

	return bg_image_at(image,
			   image->names.buckets_offset + sizeof(struct bg_name_bucket) * index);
}

/* BPF has no prefetch, but nothing waits for a load whose value goes unused. */
BG_INLINE void bg_fetch_name_bucket(const struct bg_name_bucket *bucket)
{
	if (bucket)
		(void)bg_read_once(bucket->slots[0].low);
}

/* In listed traffic the CPU predicts this branch, so the buckets' misses overlap the gate's. */
BG_INLINE bool bg_fetch_if_maybe(const struct bg_image *image, __u64 hash)
{
	if (bg_likely(!bg_name_gate_says_maybe(image, hash)))
		return false;
	bg_fetch_name_bucket(bg_name_bucket_of(image, hash, false));
	bg_fetch_name_bucket(bg_name_bucket_of(image, hash, true));
	return true;
}

BG_INLINE __u32 bg_find_name_entry(const struct bg_image *image, const struct bg_overlay_key *key)
{
	return bg_name_bucket_find(bg_name_bucket_of(image, key->hash, false), key)
		       ?: bg_name_bucket_find(bg_name_bucket_of(image, key->hash, true), key);
}

BG_INLINE void bg_ask_image(const struct bg_name_search *search)
{
	const struct bg_gate *gate = &search->image->gates[BG_GATE_NAMES];
	struct bg_name_query *query = search->query;
	__u32 entry;

	if (!gate->words)
		return;
	if (!bg_fetch_if_maybe(search->image, query->key.hash)) {
		search->counts->negatives++;
		return;
	}
	bg_need_digest(search);
	entry = bg_find_name_entry(search->image, &query->key);
	if (!entry) {
		search->counts->false_positives++;
		return;
	}
	search->counts->hits++;
	if (entry & BG_NAME_HAS_PATHS)
		query->listed_paths = true;
	if (!(entry & BG_NAME_OVERRIDES) && (bg_ruling)entry < query->ruling)
		return;
	query->ruling = (bg_ruling)entry;
	query->rule_start = query->start;
	query->rule_end = entry & BG_NAME_OVERRIDES ? 0 : query->end;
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

/* Tries one more key. True after the last. */
static inline long bg_try_next_key(__u32 round, void *context)
{
	const struct bg_name_search *search = context;
	struct bg_name_query *query = search->query;
	__u32 index = round + query->first, host_length = search->message->host_length;

	if (index < query->suffixes) {
		query->start =
			host_length - query->suffix[bg_within(index, BG_SUFFIXES_MAX)].length;
		query->end = host_length;
		query->key.hash = bg_suffix_hash(query, index);
	} else if (index == query->suffixes) {
		query->start = 0;
		query->end = host_length + 1;
		query->key.hash = bg_suffix_hash(query, index);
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
	return index >= query->last && (index < query->suffixes || !bg_path_matters(search));
}

BG_GLOBAL int bg_may_be_banned_name(bg_overlay_ref bans, const struct bg_name_query *query)
{
	if (!query)
		return false;
	BG_ROLLED
	for (__u32 i = 0; i <= BG_QUICK_SUFFIXES && i <= query->suffixes; i++)
		if (bg_overlay_may_hold_name(bans, bg_suffix_hash(query, i)))
			return true;
	return false;
}

/* Not zero if the overlay has names, of which no index says what kind they are. */
BG_INLINE __u32 bg_overlay_names(const struct bg_name_search *search)
{
	return search->control->hints[BG_OVERLAY_BANS].names |
	       search->control->hints[BG_OVERLAY_EXEMPTIONS].names;
}

/*
 * Whether the gates alone clear the hashed name, as they do nearly every clean one. If not, the
 * query is ready for bg_search_keys().
 */
BG_INLINE bool bg_gates_clear_name(const struct bg_name_search *search)
{
	const struct bg_image *image = search->image;
	struct bg_name_query *query = search->query;

	/* Every name has a top-level suffix, so a false positive on one would slow them all. */
	query->first = !(image->names.top_level_keys | bg_overlay_names(search));
	query->last = query->suffixes - !(image->names.url_keys | bg_overlay_names(search));
	query->wanted = 0;
	bg_forget();
	if (query->suffixes > BG_QUICK_SUFFIXES ||
	    (bg_overlay_has_names(search, BG_OVERLAY_BANS) &&
	     (query->path_length > 1 || bg_may_be_banned_name(search->bans, query))))
		return false;
	if (!image->gates[BG_GATE_NAMES].words)
		return true;
	/* Going on past a maybe lets the cache misses of all keys overlap. */
	bg_up_to(BG_QUICK_SUFFIXES + 1, i) {
		__u32 index = query->first + i;

		if (index > query->last)
			break;
		if (bg_fetch_if_maybe(image, bg_suffix_hash(query, index)))
			query->wanted = index + 1;
		bg_forget();
	}
	if (bg_likely(!query->wanted)) {
		search->counts->negatives += query->last + 1 - query->first;
		return true;
	}
	if (!bg_overlay_names(search)) {
		search->counts->negatives += query->last + 1 - query->wanted;
		query->last = query->wanted - 1;
	}
	return false;
}

/* The winning ruling on a hashed name, allows included. */
BG_INLINE bg_ruling bg_search_keys(struct bg_name_search *search)
{
	struct bg_name_query *query = search->query;

	query->length = query->ruling = query->marks = 0;
	query->has_path = query->in_query = query->listed_paths = false;
	query->key.shape = BG_SHAPE_NAME;
	bg_repeat(BG_SUFFIXES_MAX + BG_URL_MAX, bg_try_next_key, search);
	return bg_ruling_max(query->ruling, bg_marks_ruling(query->marks));
}

/* Hashes a host of 1 to BG_NAME_MAX bytes. False if the gates clear it. */
BG_OUTLINE bool bg_may_match_name(const struct bg_name_search *search, __u32 path_length)
{
	search->query->path_length = path_length;
	bg_hash_suffixes(search->query, search->message, search->control->secret[BG_SECRET_GATE]);
	return !bg_gates_clear_name(search);
}

/* Both steps. An allow in the overlay is reported only where it has something to outrank. */
BG_INLINE bg_ruling bg_search_name(struct bg_name_search *search, __u32 path_length)
{
	bg_ruling ruling;

	if (!bg_may_match_name(search, path_length))
		return 0;
	ruling = bg_search_keys(search);
	return search->query->ruling || search->query->marks & BG_MARK_BAN ? ruling : 0;
}
