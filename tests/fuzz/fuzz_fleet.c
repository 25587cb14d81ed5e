/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What a fleet's hosts send each other. Whatever is read must be the same when written back. */

#include <nettle/eddsa.h>
#include <zstd.h>

#include "fleet/ancestry.h"
#include "fleet/blobs.h"
#include "fleet/index.h"
#include "fleet/journal.h"
#include "fleet/report.h"
#include "fuzz/fuzz.h"

enum message_kind { MANIFEST, ENVELOPE, INDEX, JOURNAL, REPORT, CHUNK, KINDS };

#define NOW 1800000000000
#define JOURNAL_TEXT                                                                \
	"#ban 0 fleet:sshd\n192.0.2.7\na.example\n#unban 0 fleet:sshd\n192.0.2.7\n" \
	"#allow 1800000009000 fleet\n2001:db8::/32\n#allow 1 fleet:a\nb.example\n"

static struct bg_signing_key key;
static bg_trusted_keys trusted;

static void seed_buffer(enum message_kind kind, struct bg_buffer *buffer)
{
	fuzz_seed_with(kind, buffer->data, buffer->length);
	bg_buffer_free(buffer);
}

static void seed_manifest(struct bg_blob blob)
{
	struct bg_manifest manifest = {.fleet = "edge",
				       .publisher = "one",
				       .lineage = "0123456789abcdef",
				       .revision = 7,
				       .time = NOW,
				       .lists = {3, blob},
				       .entries = {.serial = 3,
						   .base = blob,
						   .folded = 100,
						   .pages = {blob},
						   .page_count = 1,
						   .tail = JOURNAL_TEXT,
						   .chain = blob.digest},
				       .ancestry = {.writes = {{"0123abcd", 7, 200}},
						    .write_count = 1,
						    .lineages = {"fedcba9876543210"},
						    .lineage_count = 1}};
	bg_autojson json_t *value = bg_manifest_json(&manifest);
	struct bg_buffer out = {0};
	struct bg_error err;

	bg_json_append(&out, value);
	seed_buffer(MANIFEST, &out);
	expect(!bg_manifest_seal(&out, &manifest, &key, &err));
	seed_buffer(ENVELOPE, &out);
}

bool fuzz_start(void)
{
	struct bg_blob blob = {3, "0123456789abcdef", bg_digest_of(NULL, bg_span_of("")), 5000,
			       1024};
	struct bg_fleet_list list = {"abuse", {BG_DROP, .silent = true}, .segment = blob};
	struct bg_buffer out = {0};
	struct bg_error err;
	char chunk[256];

	ed25519_sha512_public_key(key.public.bytes, key.secret);
	expect(bg_array_push(&trusted, key.public));
	seed_manifest(blob);
	expect(!bg_fleet_index_write(&out, &(struct bg_fleet_index){.lists = {&list, 1}}, &err));
	seed_buffer(INDEX, &out);
	list.unreadable = json_pack("{siso}", "later", 25, "segment", bg_blob_json(&blob));
	expect(!bg_fleet_index_write(&out, &(struct bg_fleet_index){.lists = {&list, 1}}, &err));
	json_decref(list.unreadable);
	seed_buffer(INDEX, &out);
	fuzz_seed_text(JOURNAL, JOURNAL_TEXT);
	fuzz_seed_text(JOURNAL, "#ban 0 fleet:\x1b[2J\n192.0.2.7\n");
	bg_host_report_write(&out,
			     &(struct bg_host_report){NOW, 7, 20, 1000, true, "no room", NOW});
	seed_buffer(REPORT, &out);
	fuzz_seed_with(CHUNK, chunk,
		       ZSTD_compress(chunk, sizeof(chunk), JOURNAL_TEXT, strlen(JOURNAL_TEXT), 1));
	return true;
}

/* The body alone, as a publisher whose key is trusted may write anything. */
static void try_manifest(struct bg_span text)
{
	bg_autojson json_t *value = json_loadb(text.at, bg_span_length(text), 0, NULL);
	bg_autojson json_t *written = NULL;
	struct bg_manifest manifest, again;
	struct bg_error err;

	if (bg_manifest_from_json(&manifest, value, &err))
		return;
	expect(bg_journal_end(&manifest.entries) >= manifest.entries.folded);
	written = bg_manifest_json(&manifest);
	expect(!bg_manifest_from_json(&again, written, &err) &&
	       bg_manifest_equals(&manifest, &again));
	again.revision++;
	bg_ancestry_merge(&again, &manifest);
	bg_ancestry_supersede(&again);
	bg_ancestry_add(&again, "0123abcd");
	expect(bg_manifest_includes(&again, &manifest));
}

static void try_envelope(struct bg_span text)
{
	struct bg_manifest manifest;
	struct bg_error err;

	/* Only one manifest was ever signed. */
	if (!bg_manifest_open(&manifest, text, "edge", &trusted, &err))
		expect(manifest.revision == 7 && !strcmp(manifest.entries.tail, JOURNAL_TEXT));
}

static void try_index(struct bg_span text)
{
	bg_autoindex struct bg_fleet_index index = {0}, again = {0};
	bg_autobuffer struct bg_buffer written = {0};
	struct bg_error err;

	if (bg_fleet_index_read(&index, text, &err)) {
		expect(is_plain_text(err.message));
		return;
	}
	expect(!bg_fleet_index_write(&written, &index, &err));
	expect(!bg_fleet_index_read(&again, bg_buffer_span(&written), &err));
	bg_array_each(list, &index.lists)
		expect(bg_fleet_list_equals(list, bg_fleet_index_find(&again, list->name)));
}

static void try_journal(struct bg_span text)
{
	bg_autoarray bg_effects state = {0}, again = {0}, difference = {0};
	bg_autobuffer struct bg_buffer journal = {0};
	struct bg_journal_writer writer = {0};
	struct bg_error err;

	bg_journal_chain((struct bg_digest){0}, text);
	bg_buffer_append(&journal, text.at, bg_span_length(text));
	if (bg_journal_fold(&state, &journal, NOW, &err))
		return;
	bg_array_each(effect, &state)
		expect(is_plain_text(effect->owner));
	expect(!bg_journal_write_state(&writer, &state, &err));
	expect(!bg_journal_fold(&again, &writer.text, NOW, &err));
	expect(!bg_journal_difference(&difference, &state, &again, 0, &err) && !difference.count);
	bg_buffer_free(&writer.text);
}

static void try_report(struct bg_span text)
{
	static const struct bg_manifest newest = {.revision = 9, .time = NOW};
	bg_autojson json_t *row = NULL;
	struct bg_host_report report;

	bg_host_report_read(&report, text);
	row = bg_host_report_describe(&report, "one", &newest, NOW);
	expect(row && is_plain_text(report.error));
}

static void try_chunk(struct bg_span bytes)
{
	bg_autobuffer struct bg_buffer out = {0};
	struct bg_error err;
	int rc = bg_chunk_unpack(&out, bytes, strlen(JOURNAL_TEXT), &err);

	expect(out.length == (rc ? 0 : strlen(JOURNAL_TEXT)));
}

void fuzz_one(struct input input)
{
	static void (*const readers[KINDS])(struct bg_span) = {
		try_manifest, try_envelope, try_index, try_journal, try_report, try_chunk};
	uint8_t kind = take_byte(&input) % KINDS;
	const char *bytes = (const char *)input.bytes;

	readers[kind]((struct bg_span){bytes, bytes + input.size});
}
