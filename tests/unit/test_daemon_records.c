/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "support/daemon_parts.h"

struct awaited {
	struct bg_commit commit;
	bool is_over;
	int rc;
};

static void note(struct bg_commit *commit, int rc, bg_unused const struct bg_error *err)
{
	struct awaited *awaited = bg_container_of(commit, struct awaited, commit);

	awaited->is_over = true;
	awaited->rc = rc;
}

static void begin_commit(struct bg_core *core, struct awaited *awaited, const char *key, int value)
{
	awaited->commit.done = note;
	bg_transaction_put(&awaited->commit.transaction, "test", key, json_integer(value));
	bg_records_commit(&core->records, &awaited->commit);
}

static int value_of(const struct bg_core *core, const char *key)
{
	return json_integer_value(bg_record(&core->records, "test", key));
}

static void a_commit_takes_effect_only_when_it_is_stored(bg_unused void **state)
{
	struct bg_core *core = bg_test_core("");
	struct awaited refused = {0}, taken = {0};

	bg_test_refuse_writes(core, true);
	begin_commit(core, &refused, "a", 1);
	bg_test_run_until(core, refused.is_over);
	assert_true(refused.rc && !value_of(core, "a"));

	bg_test_refuse_writes(core, false);
	begin_commit(core, &taken, "b", 2);
	assert_int_equal(value_of(core, "b"), 0);
	bg_test_run_until(core, taken.is_over);
	assert_true(!taken.rc && value_of(core, "b") == 2);
	core = bg_test_restart(core);
	assert_true(!value_of(core, "a") && value_of(core, "b") == 2);
}

static void what_the_disk_refuses_is_owed_to_it(bg_unused void **state)
{
	struct bg_core *core = bg_test_core("");
	struct awaited flush = {.commit.done = note};
	struct bg_transaction way_back = {0};

	bg_test_refuse_writes(core, true);
	bg_record_set(&core->records, "test", "a", json_integer(1));
	bg_record_set(&core->records, "test", "gone", json_integer(1));
	bg_transaction_put(&way_back, "test", "b", json_integer(2));
	bg_records_apply(&core->records, &way_back);
	bg_records_commit(&core->records, &flush.commit);
	bg_record_set(&core->records, "test", "gone", json_null());
	bg_test_run_until(core, flush.is_over);
	assert_true(flush.rc && !bg_records_are_stored(&core->records));
	assert_true(value_of(core, "a") == 1 && value_of(core, "b") == 2);

	bg_test_refuse_writes(core, false);
	bg_test_run_until(core, bg_records_are_stored(&core->records));

	core = bg_test_restart(core);
	assert_true(value_of(core, "a") == 1 && value_of(core, "b") == 2);
	assert_null(bg_record(&core->records, "test", "gone"));
}

/* Whatever is set, committed and refused in whatever order, a restart finds what memory had. */
static void memory_and_disk_agree(bg_unused void **state)
{
	static const char *const keys[] = {"a", "b", "c"};
	struct bg_core *core = bg_test_core("");
	unsigned int seed = 1;

	for (int round = 0; round < 30; round++) {
		struct awaited commits[8] = {0};
		bg_autojson json_t *before = NULL;

		for (size_t i = 0; i < bg_count_of(commits); i++) {
			const char *key = keys[rand_r(&seed) % 3];

			begin_commit(core, &commits[i], keys[rand_r(&seed) % 3], rand_r(&seed));
			bg_record_set(&core->records, "test", key,
				      rand_r(&seed) % 4 ? json_integer(rand_r(&seed))
							: json_null());
			bg_test_refuse_writes(core, rand_r(&seed) % 3 == 0);
			for (int turns = rand_r(&seed) % 3; turns--;)
				event_base_loop(core->loop.base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
		}
		bg_test_run_until(core, commits[bg_count_of(commits) - 1].is_over);
		bg_test_refuse_writes(core, false);
		before = json_pack("[O?]", bg_records_section(&core->records, "test"));
		core = bg_test_restart(core);
		assert_true(json_equal(json_array_get(before, 0),
				       bg_records_section(&core->records, "test") ?: json_null()));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_commit_takes_effect_only_when_it_is_stored),
		cmocka_unit_test(what_the_disk_refuses_is_owed_to_it),
		cmocka_unit_test(memory_and_disk_agree),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
