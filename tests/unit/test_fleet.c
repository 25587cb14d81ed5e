/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What a fleet sends: signed manifests, pieces, the journal of bans and reports. */

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/param.h>
#include <zstd.h>

#include "fleet/blobs.h"
#include "fleet/journal.h"
#include "fleet/report.h"

enum { KEYS = 12, OWNERS = 2, NOW = 50 };

static struct bg_error err;

static struct bg_manifest sample_manifest(void)
{
	struct bg_blob blob = {3, "0123456789abcdef", bg_digest_of(NULL, bg_span_of("x")), 5000,
			       1024};

	return (struct bg_manifest){
		"edge",
		"hub",
		"fedcba9876543210",
		7,
		1800000000000,
		{3, blob},
		{3, blob, 99, {blob, blob}, 2, "#ban 0 fleet\n192.0.2.1\n", blob.digest}};
}

static void test_only_an_untouched_manifest_of_this_fleet_opens(bg_unused void **state)
{
	struct bg_manifest manifest = sample_manifest(), opened;
	bg_autobuffer struct bg_buffer sealed = {0};
	struct bg_signing_key key, other;
	bg_trusted_keys trusted = {&key.public, 1}, strangers = {&other.public, 1};

	bg_signing_key_generate(&key);
	bg_signing_key_generate(&other);
	assert_int_equal(bg_manifest_seal(&sealed, &manifest, &key, &err), 0);
	assert_int_equal(bg_manifest_open(&opened, bg_buffer_span(&sealed), "edge", &trusted, &err),
			 0);
	assert_true(bg_manifest_equals(&manifest, &opened));
	assert_int_equal(bg_journal_end(&opened.entries), 99 + 2 * 5000 + 23);
	assert_int_equal(bg_manifest_open(&opened, bg_buffer_span(&sealed), "core", &trusted, &err),
			 -EKEYREJECTED);
	assert_int_equal(
		bg_manifest_open(&opened, bg_buffer_span(&sealed), "edge", &strangers, &err),
		-EKEYREJECTED);
	for (size_t i = 0; i < sealed.length; i++) {
		assert_true(bg_manifest_open(&opened,
					     (struct bg_span){sealed.data, sealed.data + i}, "edge",
					     &trusted, &err) < 0);
		sealed.data[i] ^= 1;
		assert_true(bg_manifest_open(&opened, bg_buffer_span(&sealed), "edge", &trusted,
					     &err) < 0);
		sealed.data[i] ^= 1;
	}
}

static void test_a_later_format_is_named(bg_unused void **state)
{
	struct bg_manifest manifest = sample_manifest();
	bg_autojson json_t *value = bg_manifest_json(&manifest);

	json_object_set_new(value, "format", json_integer(BG_FLEET_FORMAT + 1));
	assert_int_equal(bg_manifest_from_json(&manifest, value, &err), -EPROTO);
	assert_non_null(strstr(err.message, "later bloomgate"));
}

static void test_a_piece_unpacks_only_to_its_signed_size(bg_unused void **state)
{
	static const char zeros[4 << 20];
	bg_autobuffer struct bg_buffer out = {0};
	char packed[1024];
	struct bg_span piece = {
		packed, packed + ZSTD_compress(packed, sizeof(packed), zeros, sizeof(zeros), 1)};

	assert_int_equal(bg_piece_unpack(&out, piece, 4096, &err), -EBADMSG);
	assert_true(out.capacity < 65536);
	assert_int_equal(bg_piece_unpack(&out, piece, sizeof(zeros) + 1, &err), -EBADMSG);
	assert_int_equal(bg_piece_unpack(&out, piece, sizeof(zeros), &err), 0);
	assert_int_equal(out.length, sizeof(zeros));
}

static const char *const owners[OWNERS] = {"fleet", "fleet:sshd"};

/* By kind, owner and key: when the hold ends, or 0. */
struct model {
	int64_t until[2][OWNERS][KEYS];
};

static void apply(struct model *model, const bg_effects *effects)
{
	bg_array_each(effect, effects) {
		int64_t *until =
			&model->until[effect->kind][!!effect->owner[5]][effect->key[0] - 'a'];

		*until = MAX(effect->clears ? 0 : *until, effect->until);
	}
}

static void add_random_edits(struct bg_journal_writer *writer, struct model *model,
			     unsigned int *seed)
{
	for (int count = rand_r(seed) % 60; count--;) {
		static const int64_t ends[] = {0, 0, NOW - 1, NOW + 10, NOW + 20, BG_ENTRY_FOREVER};
		int owner = rand_r(seed) % OWNERS, key = rand_r(seed) % KEYS;
		char text[] = {'a' + key, '\0'};
		struct bg_entry entry = {rand_r(seed) % 2, text, owners[owner],
					 ends[rand_r(seed) % bg_count_of(ends)]};
		int64_t *until = &model->until[entry.kind][owner][key];

		bg_journal_add(writer, &entry);
		*until = !entry.until ? 0 : entry.until > NOW ? MAX(*until, entry.until) : *until;
	}
}

static void check_three_ways_to_catch_up(unsigned int seed)
{
	struct bg_journal_writer early = {0}, late = {0}, whole = {0};
	bg_autoarray bg_effects then = {0}, news = {0}, now = {0}, difference = {0};
	struct model expected = {0}, by_news = {0}, by_difference, afresh = {0};
	struct bg_digest none = {0}, chain;

	add_random_edits(&early, &expected, &seed);
	add_random_edits(&late, &expected, &seed);
	bg_buffer_append(&whole.text, early.text.data, early.text.length);
	bg_buffer_append(&whole.text, late.text.data, late.text.length);
	chain = bg_journal_chain(bg_journal_chain(none, bg_buffer_span(&early.text)),
				 bg_buffer_span(&late.text));
	assert_string_equal(chain.hex, bg_journal_chain(none, bg_buffer_span(&whole.text)).hex);

	/* The whole is made again from the folded start, as compaction does. */
	whole.text.length = 0;
	assert_int_equal(bg_journal_fold(&then, &early.text, NOW, &err), 0);
	assert_int_equal(bg_journal_write_state(&whole, &then, &err), 0);
	bg_buffer_append(&whole.text, late.text.data, late.text.length);
	assert_int_equal(bg_journal_fold(&news, &late.text, NOW, &err), 0);
	assert_int_equal(bg_journal_fold(&now, &whole.text, NOW, &err), 0);
	assert_int_equal(bg_journal_difference(&difference, &then, &now, 1, &err), 0);
	apply(&by_news, &then);
	by_difference = by_news;
	apply(&by_news, &news);
	apply(&by_difference, &difference);
	apply(&afresh, &now);
	assert_memory_equal(&by_news, &expected, sizeof(expected));
	assert_memory_equal(&by_difference, &expected, sizeof(expected));
	assert_memory_equal(&afresh, &expected, sizeof(expected));
	bg_buffer_free(&early.text);
	bg_buffer_free(&late.text);
	bg_buffer_free(&whole.text);
}

static void test_every_way_to_catch_up_agrees_with_a_model(bg_unused void **state)
{
	for (unsigned int seed = 0; seed < 500; seed++)
		check_three_ways_to_catch_up(seed);
}

static void test_folding_makes_no_journal_longer(bg_unused void **state)
{
	static const char edits[] = "#ban 70 fleet\na\nc\n#ban 80 fleet\nb\nd\n";
	bg_autobuffer struct bg_buffer text = {0};
	bg_autoarray bg_effects effects = {0};
	struct bg_journal_writer folded = {0};

	bg_buffer_puts(&text, edits);
	assert_int_equal(bg_journal_fold(&effects, &text, NOW, &err), 0);
	assert_int_equal(bg_journal_write_state(&folded, &effects, &err), 0);
	assert_string_equal(bg_buffer_string(&folded.text), edits);
	bg_buffer_free(&folded.text);
}

static void test_a_journal_cannot_touch_local_entries(bg_unused void **state)
{
	static const char *const journals[] = {
		"#unban 0 \na\n",
		"#unban 0 sshd\na\n",
		"#unban 0 fleeting\na\n",
		"a\n",
		"#ban 0 fleet\na",
		"#ban -1 fleet\na\n",
		"#ban 99999999999999999999 fleet\na\n",
		"#drop 0 fleet\na\n",
		"#ban\n",
	};

	for (size_t i = 0; i < bg_count_of(journals); i++) {
		bg_autobuffer struct bg_buffer text = {0};
		bg_autoarray bg_effects effects = {0};

		bg_buffer_puts(&text, journals[i]);
		assert_int_equal(bg_journal_fold(&effects, &text, NOW, &err), -EBADMSG);
	}
}

static void test_a_report_stays_text(bg_unused void **state)
{
	struct bg_manifest manifest = sample_manifest();
	struct bg_host_report report;
	bg_autojson json_t *row = NULL;

	bg_host_report_read(&report,
			    bg_span_of("{\"format\":1,\"revision\":-9,\"error\":\"a\\u001b\\n\"}"));
	row = bg_host_report_describe(&report, "b\t\xff", &manifest, manifest.time + 1500);
	assert_string_equal(bg_json_string(row, "last_error"), "a\\x1b\\x0a");
	assert_string_equal(bg_json_string(row, "host"), "b\\x09\\xff");
	assert_int_equal(bg_json_integer(row, "behind"), 7);
	assert_true(bg_json_number(row, "lag_seconds") == 1.5);
	bg_host_report_read(&report, bg_span_of("\xff"));
	assert_true(report.failing);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_an_untouched_manifest_of_this_fleet_opens),
		cmocka_unit_test(test_a_later_format_is_named),
		cmocka_unit_test(test_a_piece_unpacks_only_to_its_signed_size),
		cmocka_unit_test(test_every_way_to_catch_up_agrees_with_a_model),
		cmocka_unit_test(test_folding_makes_no_journal_longer),
		cmocka_unit_test(test_a_journal_cannot_touch_local_entries),
		cmocka_unit_test(test_a_report_stays_text),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
