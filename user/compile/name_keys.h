/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The keys that lists put in the image's table of names. */

#include "compile/compile.h"
#include "datapath/tables/name_hash.h"
#include "datapath/tables/overlay.h"
#include "store/segment_format.h"

/* A domain, or a URL: its host, and a path that starts with a slash. */
struct bg_name_text {
	const char *bytes;
	size_t host_length, length;
};

/* Eight bytes past the end of the text must be readable. */
static inline __u64 bg_host_hash(const __u64 secret[4], const char *host, size_t length)
{
	__u64 hash = secret[BG_SECRET_GATE];

	for (; length >= 8; length -= 8)
		hash = bg_host_hash_step(
			hash, bg_fold_case(__builtin_bswap64(bg_word_at(host + length - 8))));
	return bg_host_hash_step(hash, bg_fold_case(__builtin_bswap64(bg_word_at(host))) >> 1 >>
					       (63 - 8 * length));
}

static inline __u64 bg_quick_hash(const __u64 secret[4], struct bg_name_text text)
{
	__u64 hash = bg_host_hash(secret, text.bytes, text.host_length);

	for (size_t i = text.host_length; i < text.length; i++)
		hash = bg_path_hash_step(hash, text.bytes[i]);
	return hash;
}

static inline struct bg_overlay_key bg_name_key(const __u64 secret[4], const char *text,
						size_t host_length, size_t length)
{
	struct bg_name_digest digest =
		bg_siphash(secret[BG_SECRET_DIGEST],
			   secret[length > host_length ? BG_SECRET_URL : BG_SECRET_DOMAIN],
			   (const __u8 *)text, 0, length);
	__u64 hash = bg_quick_hash(secret, (struct bg_name_text){text, host_length, length});

	return (struct bg_overlay_key){digest.high, digest.low, hash, BG_SHAPE_NAME};
}

static inline struct bg_name_text bg_name_text_at(const struct bg_rule_set *set,
						  enum bg_section section, size_t index)
{
	struct bg_name_text text;

	text.bytes = bg_text_at(bg_section_texts(set, section), index, &text.length);
	text.host_length = text.length;
	if (section == BG_SECTION_URLS)
		text.host_length = (const char *)memchr(text.bytes, '/', text.length) - text.bytes;
	return text;
}

static inline bool bg_name_is_top_level(struct bg_name_text text)
{
	return text.length == text.host_length && !memchr(text.bytes, '.', text.length);
}

typedef void bg_name_visitor(void *context, struct bg_name_text text);

/* No fewer than there will be. */
size_t bg_count_name_keys(const struct bg_compile_input *input);

/* Each domain and each URL, once. Inline, so that `visit` is too. */
BG_INLINE void bg_each_name(const struct bg_rule_set *set, bg_name_visitor *visit, void *context)
{
	for (size_t i = 0; i < set->domains.count; i++)
		visit(context, bg_name_text_at(set, BG_SECTION_DOMAINS, i));
	for (size_t i = 0; i < set->urls.count; i++)
		visit(context, bg_name_text_at(set, BG_SECTION_URLS, i));
}

/* The host and "/" of the URLs that are longer than that. A host may come more than once. */
void bg_each_host_with_paths(const struct bg_rule_set *set, bg_name_visitor *visit, void *context);
