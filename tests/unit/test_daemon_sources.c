/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/paths.h"
#include "daemon/sources/source.h"
#include "daemon/sources/tries.h"
#include "support/daemon_parts.h"

static void store(struct bg_core *core, const char *name, const struct bg_source *source)
{
	bg_record_set(&core->records, BG_SOURCE_RECORDS, name, bg_source_encode(source));
}

static void failures_wait_longer_each_time_and_a_success_starts_afresh(bg_unused void **state)
{
	bg_autosource struct bg_source source = {.every = 6 * 3600000L};

	for (int64_t wait = 60000; wait < source.every; wait *= 2) {
		bg_source_note_failure(&source, "no\x1b", 0, false, 1000);
		assert_in_range(source.due - 1000, wait * 3 / 4, wait * 5 / 4);
	}
	assert_string_equal(source.error, "no\\x1b");
	bg_source_note_success(&source, "changed", 1000);
	assert_true(!source.error && !source.failures);
	assert_in_range(source.due - 1000, source.every, source.every * 105 / 100);
}

static void a_push_keeps_secrets_only_for_the_same_url(bg_unused void **state)
{
	struct bg_core *core = bg_test_core("");
	bg_autosource struct bg_source same = {strdup("https://a.example/f")},
				       other = {strdup("https://b.example/f")};

	store(core, "feed",
	      &(struct bg_source){.url = "https://a.example/f",
				  .every = 5000,
				  .header = "Key: s3cret",
				  .proxy = "http://p.example"});
	assert_true(bg_source_inherit(core, "feed", &other, 0));
	assert_true(other.every == 5000 && !other.header && !other.proxy);
	assert_true(
		bg_source_inherit(core, "feed", &same,
				  bg_option_bit(bg_source_option_table,
						bg_option_find(bg_source_option_table, "proxy"))));
	assert_true(same.header && !same.proxy);
}

static void only_root_is_shown_a_urls_path(bg_unused void **state)
{
	static const char *const urls[][2] = {
		{"https://me:s3cret@a.example:8443/s3cret/f?key=s3cret",
		 "https://a.example:8443/s3cret/f"},
		{"https://a.example:8443?s3cret/x", "https://a.example:8443"},
		{"https://s3cret@a.example:8443#s3cret", "https://a.example:8443"},
	};
	struct bg_core *core = bg_test_core("");

	for (size_t i = 0; i < bg_count_of(urls); i++) {
		bg_autojson json_t *shown = NULL;

		store(core, "feed", &(struct bg_source){.url = (char *)urls[i][0]});
		shown = bg_source_describe(core, "feed");
		assert_string_equal(bg_json_string(shown, "source"), "https://a.example:8443/...");
		bg_source_reveal(core, "feed", shown);
		assert_string_equal(bg_json_string(shown, "source"), urls[i][1]);
		store(core, "feed", &(struct bg_source){.url = "https://me:s3/cret@a.example/f"});
		bg_source_reveal(core, "feed", shown);
		assert_string_equal(bg_json_string(shown, "source"), "...");
	}
}

static void a_changed_declaration_is_a_new_source(bg_unused void **state)
{
	struct bg_core *core = bg_test_core("[list feed]\nsource = feed.txt\nformat = hosts\n");
	bg_autosource struct bg_source source = {0};

	assert_true(bg_source_load_current(core, "feed", &source));
	assert_string_equal(source.path, bg_path(BG_PLACE_CONFIG, "feed.txt").text);
	bg_set_text(&source.digest, "known");
	store(core, "feed", &source);
	assert_false(bg_source_load_current(core, "feed", &source));
	bg_set_text(&source.format, "plain");
	store(core, "feed", &source);
	assert_true(bg_source_load_current(core, "feed", &source) && !source.digest);
}

static void a_list_whose_builds_never_end_waits_longer_and_longer(bg_unused void **state)
{
	static const int64_t least_minutes[] = {0, 5, 20, 80, 320, 1280, 1440};
	struct bg_core *core =
		bg_test_core("[list feed]\nsource = https://a.example/f\nevery = 1s\n");

	for (size_t i = 0; i < bg_count_of(least_minutes); i++) {
		int64_t due;

		bg_try_begin(core, "feed");
		core = bg_test_restart(core);
		bg_tries_recover(core);
		due = bg_source_due(core, "feed");
		assert_int_equal(bg_tries_must_wait(core, "feed"), i > 0);
		assert_true(!i || due > bg_steady_ms(&core->clock) + 59000 * least_minutes[i]);
		bg_tries_recover(core);
		assert_int_equal(bg_source_due(core, "feed"), due);
	}
	bg_try_end(core, "feed");
	assert_false(bg_tries_must_wait(core, "feed"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(failures_wait_longer_each_time_and_a_success_starts_afresh),
		cmocka_unit_test(a_push_keeps_secrets_only_for_the_same_url),
		cmocka_unit_test(only_root_is_shown_a_urls_path),
		cmocka_unit_test(a_changed_declaration_is_a_new_source),
		cmocka_unit_test(a_list_whose_builds_never_end_waits_longer_and_longer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
