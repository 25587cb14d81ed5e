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

json_t *bg_blob_json(const struct bg_blob *blob)
{
	if (!blob->size)
		return json_null();
	return json_pack("[IssII]", (json_int_t)blob->serial, blob->name, blob->digest.hex,
			 (json_int_t)blob->size, (json_int_t)blob->chunk_size);
}

bool bg_blob_from_json(struct bg_blob *blob, const json_t *value)
{
	*blob = (struct bg_blob){0};
	return json_is_null(value) ||
	       (read_count(&blob->serial, json_array_get(value, 0), COUNT_MAX) &&
		read_hex(blob->name, sizeof(blob->name), json_array_get(value, 1)) &&
		read_hex(blob->digest.hex, sizeof(blob->digest.hex), json_array_get(value, 2)) &&
		read_count(&blob->size, json_array_get(value, 3), BG_BLOB_MAX) &&
		read_count(&blob->chunk_size, json_array_get(value, 4), BG_CHUNK_MAX) &&
		blob->name[0] && blob->digest.hex[0] && blob->size &&
		blob->chunk_size >= BG_CHUNK_MIN);
}

static json_t *entries_json(const struct bg_manifest_entries *entries)
{
	json_t *pages = json_array();

	for (size_t i = 0; i < entries->page_count; i++)
		if (json_array_append_new(pages, bg_blob_json(&entries->pages[i])))
			json_decref(bg_move(&pages));
	return json_pack("{sIsosIsossss}", "serial", (json_int_t)entries->serial, "base",
			 bg_blob_json(&entries->base), "folded", (json_int_t)entries->folded,
			 "pages", pages, "tail", entries->tail, "chain", entries->chain.hex);
}

static bool read_entries(struct bg_manifest_entries *entries, const json_t *value)
{
	const json_t *pages = json_object_get(value, "pages");
	const char *tail = bg_json_string(value, "tail");

	if (json_array_size(pages) > BG_PAGES_MAX || strlen(tail) > BG_TAIL_MAX)
		return false;
	bg_copy_string(entries->tail, tail);
	for (; entries->page_count < json_array_size(pages); entries->page_count++)
		if (!bg_blob_from_json(&entries->pages[entries->page_count],
				       json_array_get(pages, entries->page_count)))
			return false;
	return read_count(&entries->serial, json_object_get(value, "serial"), COUNT_MAX) &&
	       bg_blob_from_json(&entries->base, json_object_get(value, "base")) &&
	       read_count(&entries->folded, json_object_get(value, "folded"), COUNT_MAX) &&
	       read_hex(entries->chain.hex, sizeof(entries->chain.hex),
			json_object_get(value, "chain"));
}

static json_t *ancestry_json(const struct bg_ancestry *ancestry)
{
	json_t *writes = json_array(), *lineages = json_array();

	for (const struct bg_last_write *last = ancestry->writes;
	     last < ancestry->writes + ancestry->write_count; last++)
		if (json_array_append_new(writes, json_pack("[sII]", last->writer,
							    (json_int_t)last->revision,
							    (json_int_t)last->journal_end)))
			json_decref(bg_move(&writes));
	for (size_t i = 0; i < ancestry->lineage_count; i++)
		if (json_array_append_new(lineages, json_string(ancestry->lineages[i])))
			json_decref(bg_move(&lineages));
	return json_pack("[oIo]", writes, (json_int_t)ancestry->horizon, lineages);
}

static bool read_write(struct bg_last_write *last, const json_t *value)
{
	return read_hex(last->writer, sizeof(last->writer), json_array_get(value, 0)) &&
	       read_count(&last->revision, json_array_get(value, 1), COUNT_MAX) &&
	       read_count(&last->journal_end, json_array_get(value, 2), COUNT_MAX);
}

static bool read_ancestry(struct bg_ancestry *ancestry, const json_t *value, uint64_t revision)
{
	const json_t *writes = json_array_get(value, 0), *lineages = json_array_get(value, 2);

	ancestry->horizon = revision;
	if (json_array_size(writes) > BG_WRITERS_MAX || json_array_size(lineages) > BG_LINEAGES_MAX)
		return false;
	for (size_t i = 0; i < json_array_size(writes); i++)
		if (!read_write(&ancestry->writes[ancestry->write_count++],
				json_array_get(writes, i)))
			return false;
	for (size_t i = 0; i < json_array_size(lineages); i++)
		if (!read_hex(ancestry->lineages[ancestry->lineage_count++],
			      sizeof(*ancestry->lineages), json_array_get(lineages, i)))
			return false;
	return !value || read_count(&ancestry->horizon, json_array_get(value, 1), COUNT_MAX);
}

static json_t *content_json(const struct bg_manifest *manifest)
{
	return json_pack(
		"{sisssssIsIsss{sIso}so}", "format", BG_FLEET_FORMAT, "fleet", manifest->fleet,
		"lineage", manifest->lineage, "revision", (json_int_t)manifest->revision, "time",
		(json_int_t)manifest->time, "publisher", manifest->publisher, "lists", "serial",
		(json_int_t)manifest->lists.serial, "index", bg_blob_json(&manifest->lists.index),
		"holds", entries_json(&manifest->entries));
}

json_t *bg_manifest_json(const struct bg_manifest *manifest)
{
	json_t *value = content_json(manifest);

	if (json_object_set_new(value, "ancestry", ancestry_json(&manifest->ancestry)))
		json_decref(bg_move(&value));
	return value;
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
	    !bg_blob_from_json(&manifest->lists.index, json_object_get(lists, "index")) ||
	    !read_entries(&manifest->entries, json_object_get(value, "holds")) ||
	    !read_ancestry(&manifest->ancestry, json_object_get(value, "ancestry"),
			   manifest->revision) ||
	    !manifest->revision)
		return bg_fail(err, -EBADMSG, "it is malformed");
	manifest->time = time;
	return 0;
}

bool bg_manifest_equals(const struct bg_manifest *a, const struct bg_manifest *b)
{
	bg_autojson json_t *first = content_json(a), *second = content_json(b);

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

bool bg_manifest_is_well_formed(struct bg_manifest *manifest, struct bg_span envelope,
				const char *fleet)
{
	struct bg_public_key signer = bg_signed_message_signer(envelope);
	struct bg_error ignored;
	int rc = bg_manifest_open(manifest, envelope, fleet, &(bg_trusted_keys){&signer, 1},
				  &ignored);

	if (rc)
		memset(manifest, 0, sizeof(*manifest));
	return !rc || rc == -EPROTO;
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
