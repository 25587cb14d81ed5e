/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fleet/manifest.h"

#include "base/file.h"

/* Far from overflow, whatever is added to it. */
#define COUNT_MAX (1LL << 60)

static bool read_count(uint64_t *out, const json_t *value, int64_t most)
{
	*out = json_integer_value(value);
	return json_is_integer(value) && *out <= (uint64_t)most;
}

/* Fills the array exactly, or leaves it empty. */
static bool read_hex(char *out, size_t size, const json_t *value)
{
	const char *text = json_string_value(value);

	if (!text || (*text && strlen(text) != size - 1) || text[strspn(text, "0123456789abcdef")])
		return false;
	snprintf(out, size, "%s", text);
	return true;
}

static bool read_label(char out[BG_LABEL_MAX + 1], const char *text)
{
	struct bg_error ignored;

	snprintf(out, BG_LABEL_MAX + 1, "%.*s", BG_LABEL_MAX, text);
	return !bg_check_label("", text, &ignored);
}

static json_t *blob_json(const struct bg_blob *blob)
{
	if (!blob->size)
		return json_null();
	return json_pack("[IssII]", (json_int_t)blob->serial, blob->name, blob->digest.hex,
			 (json_int_t)blob->size, (json_int_t)blob->piece_size);
}

static bool read_blob(struct bg_blob *blob, const json_t *value)
{
	*blob = (struct bg_blob){0};
	return json_is_null(value) ||
	       (read_count(&blob->serial, json_array_get(value, 0), COUNT_MAX) &&
		read_hex(blob->name, sizeof(blob->name), json_array_get(value, 1)) &&
		read_hex(blob->digest.hex, sizeof(blob->digest.hex), json_array_get(value, 2)) &&
		read_count(&blob->size, json_array_get(value, 3), BG_BLOB_MAX) &&
		read_count(&blob->piece_size, json_array_get(value, 4), BG_PIECE_MAX) &&
		blob->name[0] && blob->digest.hex[0] && blob->size &&
		blob->piece_size >= BG_PIECE_MIN);
}

static json_t *entries_json(const struct bg_manifest_entries *entries)
{
	json_t *pages = json_array();

	for (size_t i = 0; i < entries->page_count; i++)
		if (json_array_append_new(pages, blob_json(&entries->pages[i])))
			json_decref(bg_move(&pages));
	return json_pack("{sIsosIsossss}", "serial", (json_int_t)entries->serial, "base",
			 blob_json(&entries->base), "folded", (json_int_t)entries->folded, "pages",
			 pages, "tail", entries->tail, "chain", entries->chain.hex);
}

static bool read_entries(struct bg_manifest_entries *entries, const json_t *value)
{
	const json_t *pages = json_object_get(value, "pages");
	const char *tail = bg_json_string(value, "tail");

	if (json_array_size(pages) > BG_PAGES_MAX || strlen(tail) > BG_TAIL_MAX)
		return false;
	bg_copy_string(entries->tail, tail);
	for (; entries->page_count < json_array_size(pages); entries->page_count++)
		if (!read_blob(&entries->pages[entries->page_count],
			       json_array_get(pages, entries->page_count)))
			return false;
	return read_count(&entries->serial, json_object_get(value, "serial"), COUNT_MAX) &&
	       read_blob(&entries->base, json_object_get(value, "base")) &&
	       read_count(&entries->folded, json_object_get(value, "folded"), COUNT_MAX) &&
	       read_hex(entries->chain.hex, sizeof(entries->chain.hex),
			json_object_get(value, "chain"));
}

json_t *bg_manifest_json(const struct bg_manifest *manifest)
{
	return json_pack(
		"{sisssssIsIsss{sIso}so}", "format", BG_FLEET_FORMAT, "fleet", manifest->fleet,
		"lineage", manifest->lineage, "revision", (json_int_t)manifest->revision, "time",
		(json_int_t)manifest->time, "publisher", manifest->publisher, "lists", "serial",
		(json_int_t)manifest->lists.serial, "index", blob_json(&manifest->lists.index),
		"holds", entries_json(&manifest->entries));
}

static int check_format(const json_t *value, struct bg_error *err)
{
	if (bg_json_integer(value, "format") > BG_FLEET_FORMAT)
		return bg_fail(err, -EPROTO, "it has format %lld, which needs a later bloomgate",
			       bg_json_integer(value, "format"));
	return bg_json_integer(value, "format") == BG_FLEET_FORMAT
		       ? 0
		       : bg_fail(err, -EBADMSG, "it is malformed");
}

int bg_manifest_from_json(struct bg_manifest *manifest, const json_t *value, struct bg_error *err)
{
	const json_t *lists = json_object_get(value, "lists");
	int rc = check_format(value, err);
	uint64_t time;

	memset(manifest, 0, sizeof(*manifest));
	if (rc)
		return rc;
	if (!read_label(manifest->fleet, bg_json_string(value, "fleet")) ||
	    !read_label(manifest->publisher, bg_json_string(value, "publisher")) ||
	    !read_hex(manifest->lineage, sizeof(manifest->lineage),
		      json_object_get(value, "lineage")) ||
	    !read_count(&manifest->revision, json_object_get(value, "revision"), COUNT_MAX) ||
	    !read_count(&time, json_object_get(value, "time"), COUNT_MAX) ||
	    !read_count(&manifest->lists.serial, json_object_get(lists, "serial"), COUNT_MAX) ||
	    !read_blob(&manifest->lists.index, json_object_get(lists, "index")) ||
	    !read_entries(&manifest->entries, json_object_get(value, "holds")) ||
	    !manifest->revision)
		return bg_fail(err, -EBADMSG, "it is malformed");
	manifest->time = time;
	return 0;
}

bool bg_manifest_equals(const struct bg_manifest *a, const struct bg_manifest *b)
{
	bg_autojson json_t *first = bg_manifest_json(a), *second = bg_manifest_json(b);

	return json_equal(first, second);
}

static int write_json(struct bg_buffer *out, const json_t *value, struct bg_error *err)
{
	bg_json_append(out, value);
	return out->failed ? bg_fail_memory(err) : 0;
}

int bg_manifest_seal(struct bg_buffer *out, const struct bg_manifest *manifest,
		     const struct bg_signing_key *key, struct bg_error *err)
{
	bg_autojson json_t *value = bg_manifest_json(manifest);
	bg_autobuffer struct bg_buffer body = {0};
	int rc = write_json(&body, value, err);

	if (rc)
		return rc;
	bg_signed_message_seal(out, key, bg_buffer_span(&body));
	return out->failed ? bg_fail_memory(err) : 0;
}

int bg_manifest_open(struct bg_manifest *manifest, struct bg_span envelope, const char *fleet,
		     const bg_trusted_keys *trusted, struct bg_error *err)
{
	bg_autojson json_t *value = NULL;
	struct bg_span body;
	int rc = bg_span_length(envelope) > BG_MANIFEST_BYTES_MAX
			 ? bg_fail(err, -EBADMSG, "it is too large")
			 : bg_signed_message_open(envelope, trusted, &body, err);

	if (rc)
		return rc;
	value = json_loadb(body.at, bg_span_length(body), JSON_REJECT_DUPLICATES, NULL);
	rc = bg_manifest_from_json(manifest, value, err);
	if (!rc && strcmp(manifest->fleet, fleet) != 0)
		return bg_fail(err, -EKEYREJECTED, "it is signed for fleet '%s'", manifest->fleet);
	return rc;
}

uint64_t bg_journal_end(const struct bg_manifest_entries *entries)
{
	uint64_t end = entries->folded + strlen(entries->tail);

	for (size_t i = 0; i < entries->page_count; i++)
		end += entries->pages[i].size;
	return end;
}

void bg_random_name(char name[17])
{
	uint8_t bytes[8];

	bg_random_bytes(bytes, sizeof(bytes));
	bg_format_hex(name, bytes, sizeof(bytes));
}

int bg_fleet_index_write(struct bg_buffer *out, const bg_fleet_index *index, struct bg_error *err)
{
	bg_autojson json_t *value = json_pack("{sis{}}", "format", BG_FLEET_FORMAT, "lists");

	bg_array_each(list, index) {
		json_t *entry = bg_options_encode(bg_list_option_table, &list->options);

		if (json_object_set_new(json_object_get(value, "lists"), list->name, entry) ||
		    json_object_set_new(entry, "segment", blob_json(&list->segment)))
			return bg_fail_memory(err);
	}
	return write_json(out, value, err);
}

int bg_fleet_index_read(bg_fleet_index *index, struct bg_span text, struct bg_error *err)
{
	bg_autojson json_t *value =
		json_loadb(text.at, bg_span_length(text), JSON_REJECT_DUPLICATES, NULL);
	json_t *lists = json_object_get(value, "lists"), *entry;
	int rc = check_format(value, err);
	const char *name;

	if (rc)
		return rc;
	if (!json_is_object(lists) || json_object_size(lists) > BG_LISTS_MAX)
		return bg_fail(err, -EBADMSG, "it is malformed");
	json_object_foreach(lists, name, entry) {
		struct bg_fleet_list list = {.options = bg_list_default_options()};

		if (bg_options_decode(bg_list_option_table, &list.options, entry, err) ||
		    !read_label(list.name, name) ||
		    !read_blob(&list.segment, json_object_get(entry, "segment")) ||
		    !list.segment.size)
			return bg_fail(err, -EBADMSG, "list '%s' is malformed",
				       bg_quote_string(name).text);
		if (!bg_array_push(index, list))
			return bg_fail_memory(err);
	}
	return 0;
}

struct bg_fleet_list *bg_fleet_index_find(const bg_fleet_index *index, const char *name)
{
	bg_array_each(list, index)
		if (!strcmp(list->name, name))
			return list;
	return NULL;
}

void bg_fleet_index_remove(bg_fleet_index *index, struct bg_fleet_list *list)
{
	*list = index->items[--index->count];
}

bool bg_fleet_list_equals(const struct bg_fleet_list *a, const struct bg_fleet_list *b)
{
	if (!a || !b)
		return a == b;
	return !strcmp(a->segment.digest.hex, b->segment.digest.hex) &&
	       bg_options_equal(bg_list_option_table, &a->options, &b->options);
}
