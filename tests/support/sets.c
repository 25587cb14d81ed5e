/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "support/sets.h"

#include <inttypes.h>

#include "set/directory.h"

int bg_set_rig_setup(void **state)
{
	struct bg_set_rig *rig = calloc(1, sizeof(*rig));

	assert_non_null(rig);
	bg_copy_string(rig->directory, "/dev/shm/bloomgate-sets-XXXXXX");
	assert_non_null(mkdtemp(rig->directory));
	rig->fill_alarm = 0.7;
	*state = rig;
	return 0;
}

int bg_set_rig_teardown(void **state)
{
	struct bg_set_rig *rig = *state;

	bg_set_rig_close(rig);
	bg_remove_tree(rig->directory);
	free(rig);
	return 0;
}

void bg_set_rig_close(struct bg_set_rig *rig)
{
	bg_set_release(bg_move(&rig->set));
	bg_sets_close(bg_move(&rig->sets));
}

void bg_set_rig_open(struct bg_set_rig *rig)
{
	bg_set_rig_close(rig);
	assert_int_equal(bg_sets_open(&rig->sets, rig->directory, rig->fill_alarm, &rig->err), 0);
	rig->set = bg_sets_next(rig->sets, NULL);
}

void bg_set_rig_create(struct bg_set_rig *rig, struct bg_set_options options)
{
	bg_set_rig_open(rig);
	if (rig->set)
		assert_int_equal(bg_sets_remove(rig->sets, "s", &rig->err), 0);
	bg_set_release(bg_move(&rig->set));
	assert_int_equal(bg_sets_create(rig->sets, "s", &options, &rig->err), 0);
	assert_int_equal(bg_sets_find(rig->sets, "s", &rig->set, &rig->err), 0);
}

struct bg_set_info bg_set_rig_info(struct bg_set_rig *rig)
{
	struct bg_set_info info;

	bg_set_describe(rig->set, &info);
	return info;
}

long bg_set_rig_run(struct bg_set_rig *rig, bg_set_operation *operation, uint64_t first,
		    size_t count)
{
	enum { TEXT_MAX = 32 };
	bg_autofree struct bg_filter_key *keys = calloc(count + 1, sizeof(*keys));
	bg_autofree char *texts = calloc(count + 1, TEXT_MAX);
	bg_autofree bool *results = malloc(count + 1);
	struct bg_error err;
	long total;

	for (size_t i = 0; i < count; i++) {
		keys[i].data = texts + i * TEXT_MAX;
		keys[i].length = sprintf(texts + i * TEXT_MAX, "key-%" PRIu64, first + i);
	}
	total = operation(rig->set, keys, count, results, &err);
	if (total < 0)
		rig->err = err;
	for (size_t i = 0; i < count && total >= 0; i++)
		total += results[i];
	return total;
}
