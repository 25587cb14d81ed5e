/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <endian.h>

#include "base/file.h"
#include "base/scope.h"
#include "bloomgate/filter.h"
#include "filter/hash.h"
#include "store/segment_format.h"
#include "store/segment_sort.h"

enum { OUTPUT_BYTES = 256 << 10, BATCH = 256 };

enum {
	/* One distinct rule in this many is sampled. */
	SAMPLE_PERIOD = 256,
	SAMPLE_BITS = 1 << 20,
	/* The rules take at most about this multiple of the distinct ones' size, plus these bytes.
	 */
	REPEAT_FACTOR = 4,
	REPEAT_BYTES_IGNORED = 4 << 20,
};

/* A fixed seed, since equal rules must give equal bytes. A false positive costs one search. */
static const uint64_t filter_seed = 0x7365676d656e7431;
static const double filter_rate = 0.01;

/*
 * Everything but single IPv4 addresses is kept as strings whose order is that of the file: big-
 * endian numbers, with a range's end inverted so that the widest comes first.
 */
struct pending_set {
	bg_array(uint32_t) addresses4;
	struct bg_string_pool strings[BG_SECTIONS];
};

/*
 * Only a sort finds repeats, and a list that has few should be sorted once. So each rule is
 * charged to an allowance of bytes. While that is spent, rules are sampled, and new ones renew it.
 * When too few are new, the writer sorts early. Most rules of an ordinary list are never hashed.
 */
struct bg_segment_writer {
	struct pending_set sets[2];
	int64_t allowance;
	/* Random, so that no feed can choose which of its rules are sampled. */
	uint64_t sample_seed;
	uint8_t sampled[SAMPLE_BITS / 8];
};

/* The first failure sticks. */
struct output {
	int fd, result;
	struct bg_error *err;
	struct bg_filter *filter;
	size_t flushed, used;
	char bytes[OUTPUT_BYTES];
};

struct bg_segment_writer *bg_segment_writer_new(void)
{
	struct bg_segment_writer *writer = calloc(1, sizeof(*writer));

	if (writer)
		bg_random_bytes(&writer->sample_seed, sizeof(writer->sample_seed));
	return writer;
}

void bg_segment_writer_free(struct bg_segment_writer *writer)
{
	for (int set = 0; writer && set < 2; set++) {
		free(writer->sets[set].addresses4.items);
		for (int section = 0; section < BG_SECTIONS; section++)
			bg_string_pool_free(&writer->sets[set].strings[section]);
	}
	free(writer);
}

static bg_u128 swap128(bg_u128 value)
{
	return (bg_u128)__builtin_bswap64(value) << 64 | __builtin_bswap64(value >> 64);
}

static __attribute__((cold)) bool drop_repeats(struct bg_segment_writer *writer)
{
	size_t bytes = 0;

	for (struct pending_set *set = writer->sets; set < writer->sets + 2; set++) {
		if (!bg_numbers_sort(set->addresses4.items, &set->addresses4.count))
			return false;
		bytes += set->addresses4.count * sizeof(*set->addresses4.items);
		for (int section = 0; section < BG_SECTIONS; section++) {
			struct bg_string_pool *strings = &set->strings[section];

			if (!bg_string_pool_sort(strings) || !bg_string_pool_compact(strings))
				return false;
			bytes += strings->bytes.length +
				 strings->index.count * sizeof(*strings->index.items);
		}
	}
	writer->allowance = (REPEAT_FACTOR - 1) * bytes;
	return true;
}

static __attribute__((noinline)) bool sample(struct bg_segment_writer *writer, const void *key,
					     size_t length, size_t size)
{
	uint64_t hash = bg_hash_bytes(key, length, writer->sample_seed);
	size_t bit = hash / SAMPLE_PERIOD % SAMPLE_BITS;

	if (!(hash % SAMPLE_PERIOD) && !(writer->sampled[bit / 8] & 1 << bit % 8)) {
		writer->sampled[bit / 8] |= 1 << bit % 8;
		writer->allowance += size * SAMPLE_PERIOD * REPEAT_FACTOR;
	}
	return writer->allowance > -REPEAT_BYTES_IGNORED || drop_repeats(writer);
}

/* `size` is what storing the key took. */
static inline bool charge(struct bg_segment_writer *writer, const void *key, size_t length,
			  size_t size)
{
	writer->allowance -= size;
	return writer->allowance >= 0 || sample(writer, key, length, size);
}

static inline bool add_string(struct bg_segment_writer *writer, struct bg_string_pool *strings,
			      const void *bytes, size_t length)
{
	return bg_string_pool_add(strings, bytes, length) &&
	       charge(writer, bytes, length, length + sizeof(*strings->index.items));
}

static bool add_ipv4(struct bg_segment_writer *writer, struct pending_set *set, uint32_t first,
		     uint32_t last)
{
	uint64_t ends = htobe64((uint64_t)first << 32 | ~last);

	if (first != last)
		return add_string(writer, &set->strings[BG_SECTION_RANGES4], &ends, sizeof(ends));
	return bg_array_push(&set->addresses4, first) &&
	       charge(writer, &ends, sizeof(ends), sizeof(first));
}

static bool add_ipv6(struct bg_segment_writer *writer, struct pending_set *set,
		     struct bg_range range)
{
	bool single = range.first == range.last;

	range = (struct bg_range){swap128(range.first), ~swap128(range.last)};
	return add_string(writer, &set->strings[single ? BG_SECTION_SINGLES6 : BG_SECTION_RANGES6],
			  &range, single ? sizeof(range.first) : sizeof(range));
}

int bg_segment_writer_add(struct bg_segment_writer *writer, const struct bg_rule *rule,
			  struct bg_error *err)
{
	struct pending_set *set = &writer->sets[rule->exception];
	struct bg_string_pool *texts;

	if (rule->kind == BG_RULE_IPV4)
		return add_ipv4(writer, set, rule->range.first, rule->range.last)
			       ? 0
			       : bg_fail_memory(err);
	if (rule->kind == BG_RULE_IPV6)
		return add_ipv6(writer, set, rule->range) ? 0 : bg_fail_memory(err);
	texts = &set->strings[rule->kind == BG_RULE_URL ? BG_SECTION_URLS : BG_SECTION_DOMAINS];
	if (texts->bytes.length + rule->length > UINT32_MAX)
		return bg_fail(err, -EFBIG, "a list holds at most 4 GiB of names or URLs");
	return add_string(writer, texts, rule->text, rule->length) ? 0 : bg_fail_memory(err);
}

static void write_through(struct output *out, const void *bytes, size_t length)
{
	if (!out->result)
		out->result = bg_write_all(out->fd, bytes, length, "the list", out->err);
	out->flushed += length;
}

static void flush(struct output *out)
{
	write_through(out, out->bytes, out->used);
	out->used = 0;
}

static inline void put(struct output *out, const void *bytes, size_t length)
{
	if (length > sizeof(out->bytes) - out->used)
		flush(out);
	if (length > sizeof(out->bytes)) {
		write_through(out, bytes, length);
	} else if (length) {
		memcpy(out->bytes + out->used, bytes, length);
		out->used += length;
	}
}

static void pad(struct output *out, size_t at_least)
{
	static const char zeros[BG_SEGMENT_TEXT_SLACK + BG_SEGMENT_ALIGN];

	put(out, zeros, at_least + -(out->flushed + out->used + at_least) % BG_SEGMENT_ALIGN);
}

static void put_addresses4(struct output *out, const uint32_t *addresses, size_t count)
{
	put(out, addresses, count * sizeof(*addresses));
	pad(out, 0);
	for (size_t done = 0, size; done < count; done += size) {
		uint64_t keys[BATCH];

		for (size = 0; size < BATCH && done + size < count; size++)
			keys[size] = addresses[done + size];
		bg_filter_add_many_u64(out->filter, keys, size, NULL);
	}
}

static struct bg_range range_at(const struct bg_string_pool *strings, size_t index)
{
	const struct bg_sorted_string *string = &strings->index.items[index];
	const char *bytes = strings->bytes.data + string->offset;
	struct bg_range range;

	/* All of an IPv4 range fits the key. */
	if (string->length == sizeof(string->key))
		return (struct bg_range){string->key >> 32, (uint32_t)~string->key};
	memcpy(&range, bytes, sizeof(range));
	return (struct bg_range){swap128(range.first), ~swap128(range.last)};
}

static void put_ranges(struct output *out, const struct bg_string_pool *strings, bool ipv4)
{
	/* The earlier ranges that may still be the outer one of a later range. */
	bg_autoarray bg_array(uint32_t) open = {0};

	for (size_t i = 0; i < strings->index.count && !out->result; i++) {
		struct bg_range range = range_at(strings, i);
		uint32_t outer;

		while (open.count &&
		       range_at(strings, open.items[open.count - 1]).last <= range.last)
			open.count--;
		outer = open.count ? open.items[open.count - 1] : BG_NO_OUTER;
		if (ipv4)
			put(out, &(struct bg_range4){range.first, range.last, outer},
			    sizeof(struct bg_range4));
		else
			put(out, &(struct bg_range6){range.first, range.last, outer},
			    sizeof(struct bg_range6));
		if (!bg_array_push(&open, i))
			out->result = bg_fail_memory(out->err);
	}
	pad(out, 0);
}

/* Writes the strings end to end, and adds them to the filter. */
static void put_strings(struct output *out, struct bg_string_pool *strings, bool addresses)
{
	for (size_t done = 0, size; done < strings->index.count; done += size) {
		const struct bg_sorted_string *batch = strings->index.items + done;
		struct bg_filter_key keys[BATCH];
		bg_u128 swapped[BATCH];

		for (size = 0; size < BATCH && done + size < strings->index.count; size++) {
			const char *bytes = strings->bytes.data + batch[size].offset;

			keys[size] = (struct bg_filter_key){bytes, batch[size].length};
			__builtin_prefetch(bytes);
			__builtin_prefetch(bytes + batch[size].length - 1);
		}
		for (size_t i = 0; i < size; i++) {
			if (addresses) {
				memcpy(&swapped[i], keys[i].data, sizeof(bg_u128));
				swapped[i] = swap128(swapped[i]);
				keys[i].data = &swapped[i];
			}
			put(out, keys[i].data, keys[i].length);
		}
		bg_filter_add_many(out->filter, keys, size, NULL);
	}
}

static void put_texts(struct output *out, struct bg_string_pool *strings)
{
	uint32_t offset = 0;

	put(out, &offset, sizeof(offset));
	bg_array_each(string, &strings->index) {
		offset += string->length;
		put(out, &offset, sizeof(offset));
	}
	pad(out, 0);
	put_strings(out, strings, false);
	pad(out, BG_SEGMENT_TEXT_SLACK);
}

static void put_set(struct output *out, struct pending_set *set)
{
	put_addresses4(out, set->addresses4.items, set->addresses4.count);
	put_ranges(out, &set->strings[BG_SECTION_RANGES4], true);
	put_strings(out, &set->strings[BG_SECTION_SINGLES6], true);
	put_ranges(out, &set->strings[BG_SECTION_RANGES6], false);
	put_texts(out, &set->strings[BG_SECTION_DOMAINS]);
	put_texts(out, &set->strings[BG_SECTION_URLS]);
}

static bool sort_set(struct pending_set *set, uint32_t counts[BG_SECTIONS], uint64_t *filter_keys)
{
	if (!bg_numbers_sort(set->addresses4.items, &set->addresses4.count))
		return false;
	for (int section = 0; section < BG_SECTIONS; section++) {
		if (!bg_string_pool_sort(&set->strings[section]))
			return false;
		counts[section] = section == BG_SECTION_SINGLES4
					  ? set->addresses4.count
					  : set->strings[section].index.count;
		if (section != BG_SECTION_RANGES4 && section != BG_SECTION_RANGES6)
			*filter_keys += counts[section];
	}
	return true;
}

int bg_segment_writer_finish(struct bg_segment_writer *writer, int fd, struct bg_error *err)
{
	struct bg_segment_header header = {.version = BG_SEGMENT_VERSION};
	struct bg_filter_options options = {
		.kind = BG_FILTER_BLOOM, .rate = filter_rate, .seed = filter_seed};
	bg_autofree struct output *out = calloc(1, sizeof(*out));

	if (!out || !sort_set(&writer->sets[0], header.counts[0], &options.keys) ||
	    !sort_set(&writer->sets[1], header.counts[1], &options.keys))
		return bg_fail_memory(err);
	options.keys = options.keys ?: 1;
	if (bg_filter_new(&out->filter, &options))
		return bg_fail_memory(err);
	out->fd = fd;
	out->err = err;
	memcpy(header.magic, BG_SEGMENT_MAGIC, sizeof(header.magic));
	put(out, &header, sizeof(header));
	put_set(out, &writer->sets[0]);
	put_set(out, &writer->sets[1]);
	flush(out);
	if (!out->result && (errno = -bg_filter_write(out->filter, fd)))
		out->result = bg_fail_errno(err, "cannot write the list");
	bg_filter_free(out->filter);
	return out->result;
}

struct bg_rule_counts bg_segment_writer_counts(const struct bg_segment_writer *writer)
{
	const struct bg_string_pool *strings = writer->sets[0].strings;
	struct bg_rule_counts counts = {
		.addresses =
			writer->sets[0].addresses4.count + strings[BG_SECTION_SINGLES6].index.count,
		.domains = strings[BG_SECTION_DOMAINS].index.count,
		.urls = strings[BG_SECTION_URLS].index.count,
		.exceptions = writer->sets[1].addresses4.count,
	};

	for (int section = 0; section < BG_SECTIONS; section++) {
		counts.exceptions += writer->sets[1].strings[section].index.count;
		if (section != BG_SECTION_RANGES4 && section != BG_SECTION_RANGES6)
			continue;
		for (size_t i = 0; i < strings[section].index.count; i++) {
			struct bg_range range = range_at(&strings[section], i);

			++*(bg_range_prefix_length(BG_RULE_IPV6, range) < 0 ? &counts.ranges
									    : &counts.prefixes);
		}
	}
	return counts;
}
