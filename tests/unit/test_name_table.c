/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Name rules in the image, on the host. */

#include <idn2.h>
#include <libpsl.h>

#include "base/scope.h"
#include "compile/names.h"
#include "datapath/tables/name_hash.h"
#include "support/rig.h"

enum { MANY = 100000 };

static struct bg_segment *numbered_names(int count)
{
	struct bg_segment_writer *writer = bg_segment_writer_new();
	struct bg_rule rule = {.kind = BG_RULE_DOMAIN};
	struct bg_error err;

	for (int i = 0; i < count; i++) {
		rule.length = rule.host_length = sprintf(rule.text, "n%d.example", i);
		assert_int_equal(bg_segment_writer_add(writer, &rule, &err), 0);
	}
	return segment_of_writer(writer);
}

static const struct bg_image *compile(struct rig *rig, struct bg_builder *builder)
{
	struct bg_error err;

	bg_builder_free(builder);
	assert_int_equal(bg_compile(builder, &rig->input, &err), 0);
	return bg_builder_image(builder);
}

static bg_verdict look_up_number(const struct rig *rig, const struct bg_image *image, int number)
{
	static struct bg_control control;
	struct bg_rule key;

	key.length = key.host_length = sprintf(key.text, "www.n%d.example", number);
	memcpy(control.secret, rig->input.secret, sizeof(control.secret));
	return bg_lookup_name(&(struct bg_name_tables){image, bg_policy_in_force(image), &control},
			      &key);
}

static void every_name_is_found_and_no_other(void **state)
{
	bg_scoped(bg_builder_free) struct bg_builder builder = {0};
	struct rig *rig = *state;

	for (int count = 1; count <= MANY; count *= 10) {
		const struct bg_image *image;
		bg_verdict verdict;

		rig_clear_lists(rig);
		rig_add_segment(rig, BG_DROP, numbered_names(count));
		verdict = rig_verdict(rig, 0);
		image = compile(rig, &builder);
		assert_int_equal(image->gates[BG_GATE_NAMES].keys, count);
		for (int i = 0; i < 2 * count; i++)
			assert_int_equal(look_up_number(rig, image, i), i < count ? verdict : 0);
	}
}

static void overlapping_lists_share_their_keys(void **state)
{
	bg_scoped(bg_builder_free) struct bg_builder builder = {0};
	struct rig *rig = *state;
	const struct bg_image *image;
	size_t size;

	rig_add_segment(rig, BG_FLAG, numbered_names(5000));
	size = compile(rig, &builder)->size;
	rig_add_segment(rig, BG_DROP, numbered_names(4000));
	image = compile(rig, &builder);
	assert_in_range(image->size, size, size + size / 10);
	assert_int_equal(look_up_number(rig, image, 3999), rig_verdict(rig, 1));
	assert_int_equal(look_up_number(rig, image, 4000), rig_verdict(rig, 0));
}

static void only_the_seed_changes_the_bytes(void **state)
{
	bg_scoped(bg_builder_free) struct bg_builder first = {0}, second = {0};
	struct rig *rig = *state;
	const struct bg_gate *gate;

	rig_add_segment(rig, BG_DROP, numbered_names(5000));
	gate = &compile(rig, &first)->gates[BG_GATE_NAMES];
	assert_int_equal(compile(rig, &second)->size, first.size);
	assert_memory_equal(first.bytes, second.bytes, first.size);
	rig->input.seed++;
	compile(rig, &second);
	assert_memory_not_equal(first.bytes + gate->offset, second.bytes + gate->offset, 64);
}

static void a_gate_that_is_too_full_doubles(void **state)
{
	bg_scoped(bg_builder_free) struct bg_builder builder = {0};
	struct rig *rig = *state;
	uint32_t words;

	rig_add_segment(rig, BG_DROP, numbered_names(5000));
	words = compile(rig, &builder)->gates[BG_GATE_NAMES].words;
	rig->input.fill_alarm = 0.25;
	assert_int_equal(compile(rig, &builder)->gates[BG_GATE_NAMES].words, 2 * words);
}

/* Most names never reach libpsl, so the short cut is held to the list itself. */
static void every_icann_suffix_is_known(bg_unused void **state)
{
	FILE *list = fopen("/usr/share/publicsuffix/public_suffix_list.dat", "r");
	char line[1024], *name;
	int checked = 0;

	if (!list)
		skip();
	while (fgets(line, sizeof(line), list) && !strstr(line, "===END ICANN")) {
		line[strcspn(line, " \n")] = '\0';
		if (*line == '*')
			*line = 'x';
		if (strchr("/!", *line) || idn2_to_ascii_8z(line, &name, 0))
			continue;
		/* The file may be newer than the list built into the library. */
		if (psl_is_public_suffix2(psl_builtin(), name, PSL_TYPE_ICANN)) {
			assert_true(bg_is_public_suffix(name, strlen(name)));
			checked++;
		}
		idn2_free(name);
	}
	fclose(list);
	assert_true(checked > 5000);
}

static void the_digest_is_siphash(bg_unused void **state)
{
	struct bg_name_digest digest =
		bg_siphash(0x0706050403020100, 0x0f0e0d0c0b0a0908, (const __u8[8]){0}, 0, 0);

	assert_int_equal(digest.high, 0xbea58827b2bc7ee7);
	assert_int_equal(digest.low, 0x013030dd6adb62fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(every_name_is_found_and_no_other),
		rig_test(overlapping_lists_share_their_keys),
		rig_test(only_the_seed_changes_the_bytes),
		rig_test(a_gate_that_is_too_full_doubles),
		rig_test(every_icann_suffix_is_known),
		rig_test(the_digest_is_siphash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
