/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * Exceptions are settled here. A rule under an exception of its own list is left out, and the
 * exception becomes a key whose ruling is that of all lists together at that place.
 */

#include "compile/name_keys.h"

#include <string.h>

#include "base/scope.h"
#include "store/segment_format.h"

enum { SIEVE_BITS_PER_HOST = 128 };

struct walk {
	const struct bg_compile_input *input;
	bg_name_sink *sink;
	void *context;
	/* A bit for the host of each exception of the current list, or NULL if it has none. */
	uint64_t *sieve;
	uint32_t sieve_bits;
};

struct text {
	const char *bytes;
	size_t host_length, length;
};

static inline struct text text_at(const struct bg_rule_set *set, enum bg_section section,
				  size_t index)
{
	struct text text;

	text.bytes = bg_text_at(bg_section_texts(set, section), index, &text.length);
	text.host_length = text.length;
	if (section == BG_SECTION_URLS)
		text.host_length = (const char *)memchr(text.bytes, '/', text.length) - text.bytes;
	return text;
}

/* Whether this URL is the first with a path of a run that shares its host. */
static bool starts_paths(const struct bg_rule_set *set, size_t index)
{
	struct text url = text_at(set, BG_SECTION_URLS, index), before;

	if (url.length == url.host_length + 1)
		return false;
	if (!index)
		return true;
	before = text_at(set, BG_SECTION_URLS, index - 1);
	return before.length <= url.host_length + 1 ||
	       memcmp(before.bytes, url.bytes, url.host_length + 1) != 0;
}

static size_t count_keys(const struct bg_rule_set *set)
{
	size_t count = set->domains.count + set->urls.count;

	for (size_t i = 0; i < set->urls.count; i++)
		count += starts_paths(set, i);
	return count;
}

size_t bg_count_name_keys(const struct bg_compile_input *input)
{
	size_t count = 0;

	for (size_t i = 0; i < input->list_count; i++)
		count += count_keys(&input->lists[i].segment->rules) +
			 count_keys(&input->lists[i].segment->exceptions);
	return count;
}

struct finding {
	const struct bg_compile_list *list;
	enum bg_rule_kind kind;
	bool listed, excepted;
};

static bool note_match(const struct bg_rule *rule, void *context)
{
	struct finding *finding = context;

	/* A domain stands for its subdomains too, which a URL of that host does not cover. */
	if (rule->kind == BG_RULE_URL && finding->kind == BG_RULE_DOMAIN)
		return true;
	if (rule->exception)
		finding->excepted = true;
	else if (!finding->list->guarded || rule->kind == BG_RULE_URL ||
		 !bg_is_public_suffix(rule->text, rule->length))
		finding->listed = true;
	return !finding->excepted;
}

static bool list_holds(const struct bg_compile_list *list, const struct bg_rule *key)
{
	struct finding finding = {list, key->kind};
	struct bg_segment_reads reads = {0};

	bg_segment_match(list->segment, key, note_match, &finding, &reads);
	return finding.listed && !finding.excepted;
}

static uint64_t sieve_bit(const struct walk *walk, const char *host, size_t length)
{
	return bg_scale(bg_host_hash(walk->input->secret, host, length), walk->sieve_bits);
}

static bool may_be_excepted(const struct walk *walk, struct text rule)
{
	const char *suffix = rule.bytes, *end = suffix + rule.host_length;

	for (;; suffix++) {
		uint64_t bit = sieve_bit(walk, suffix, end - suffix);

		if (walk->sieve[bit / 64] >> bit % 64 & 1)
			return true;
		suffix = memchr(suffix, '.', end - suffix);
		if (!suffix)
			return false;
	}
}

static void add_exception(struct walk *walk, const struct bg_rule_set *set, enum bg_section section,
			  size_t index)
{
	struct text text = text_at(set, section, index);
	uint64_t bit = sieve_bit(walk, text.bytes, text.host_length);
	bg_verdict ruling = 0;
	struct bg_rule key;

	walk->sieve[bit / 64] |= 1ULL << bit % 64;
	bg_section_rule(set, section, index, &key);
	for (size_t i = 0; i < walk->input->list_count; i++)
		if (walk->input->lists[i].ruling > ruling &&
		    list_holds(&walk->input->lists[i], &key))
			ruling = walk->input->lists[i].ruling;
	walk->sink(walk->context, text.bytes, text.host_length, text.length,
		   ruling | BG_NAME_OVERRIDES);
}

static void add_rules(const struct walk *walk, const struct bg_compile_list *list,
		      enum bg_section section)
{
	const struct bg_rule_set *set = &list->segment->rules;
	bool guarded = list->guarded && section == BG_SECTION_DOMAINS;
	struct bg_rule key;

	for (size_t i = 0, count = bg_section_count(set, section); i < count; i++) {
		struct text text = text_at(set, section, i);

		if (guarded && bg_is_public_suffix(text.bytes, text.length))
			continue;
		if (walk->sieve && may_be_excepted(walk, text)) {
			bg_section_rule(set, section, i, &key);
			if (!list_holds(list, &key))
				continue;
		}
		walk->sink(walk->context, text.bytes, text.host_length, text.length, list->ruling);
	}
}

static void add_hosts_with_paths(const struct walk *walk, const struct bg_rule_set *set)
{
	for (size_t i = 0; i < set->urls.count; i++) {
		struct text url = text_at(set, BG_SECTION_URLS, i);

		if (starts_paths(set, i))
			walk->sink(walk->context, url.bytes, url.host_length, url.host_length + 1,
				   BG_NAME_HAS_PATHS);
	}
}

static int add_list(struct walk *walk, const struct bg_compile_list *list, struct bg_error *err)
{
	const struct bg_rule_set *exceptions = &list->segment->exceptions;
	size_t count = exceptions->domains.count + exceptions->urls.count;
	bg_autofree uint64_t *sieve = count ? calloc(count, SIEVE_BITS_PER_HOST / 8) : NULL;

	if (count && !sieve)
		return bg_fail_memory(err);
	walk->sieve = sieve;
	walk->sieve_bits = count * SIEVE_BITS_PER_HOST;
	for (int section = BG_SECTION_DOMAINS; sieve && section <= BG_SECTION_URLS; section++)
		for (size_t i = 0; i < bg_section_count(exceptions, section); i++)
			add_exception(walk, exceptions, section, i);
	add_rules(walk, list, BG_SECTION_DOMAINS);
	add_rules(walk, list, BG_SECTION_URLS);
	add_hosts_with_paths(walk, exceptions);
	add_hosts_with_paths(walk, &list->segment->rules);
	walk->sieve = NULL;
	return 0;
}

int bg_each_name_key(const struct bg_compile_input *input, bg_name_sink *sink, void *context,
		     struct bg_error *err)
{
	struct walk walk = {input, sink, context};
	int rc = 0;

	for (size_t i = 0; !rc && i < input->list_count; i++)
		rc = add_list(&walk, &input->lists[i], err);
	return rc;
}
