/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Runs a target on its seeds and on mutations of them, which are the same in every run. */

#include <sanitizer/common_interface_defs.h>
#include <signal.h>

#include "base/array.h"
#include "base/text.h"
#include "fuzz/fuzz.h"
#include "support/messages.h"

enum { MUTATIONS = 2000, EDITS_MAX = 4, SPLICE_MAX = 32 };

static bg_array(struct input) seeds;
static struct bg_buffer current;

void fuzz_seed(const void *bytes, size_t size)
{
	struct input seed = {copy_of((struct input){bytes, size}), size};

	expect(bg_array_push(&seeds, seed));
}

static void show_input(void)
{
	bg_autobuffer struct bg_buffer text = {0};

	bg_text_escape(&text, current.data, current.length);
	fprintf(stderr, "the input was: %s\n", bg_buffer_string(&text));
}

static void on_abort(bg_unused int number)
{
	show_input();
}

static struct input random_part(void)
{
	struct input seed = seeds.items[random_below(seeds.count)];

	take_bytes(&seed, random_below(seed.size));
	return take_bytes(&seed, 1 + random_below(SPLICE_MAX));
}

static void edit(void)
{
	size_t at = random_below(current.length);
	struct input part = random_part();
	char *place;

	expect(bg_buffer_reserve(&current, part.size));
	place = current.data + at;
	switch (random_below(5)) {
	case 0:
		*place ^= 1 << random_below(8);
		break;
	case 1:
		*place = random_below(256);
		break;
	case 2:
		*place = part.bytes[0];
		break;
	case 3:
		current.length = at + 1;
		break;
	default:
		memmove(place + part.size, place, current.length - at);
		memcpy(place, part.bytes, part.size);
		current.length += part.size;
	}
}

static void run(struct input seed, size_t edits)
{
	bg_autofree uint8_t *copy = NULL;

	current.length = 0;
	bg_buffer_append(&current, seed.bytes, seed.size);
	while (edits--)
		edit();
	copy = copy_of((struct input){(uint8_t *)current.data, current.length});
	fuzz_one((struct input){copy, current.length});
}

int main(bg_unused int argc, char **argv)
{
	setenv("CMOCKA_TEST_ABORT", "1", true);
	__sanitizer_set_death_callback(show_input);
	sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, NULL);
	if (!fuzz_start()) {
		printf("%s: skipped, as it needs root\n", *argv);
		return 0;
	}
	expect(seeds.count);
	for (size_t i = 0; i < seeds.count + MUTATIONS; i++)
		run(seeds.items[i % seeds.count],
		    i < seeds.count ? 0 : 1 + random_below(EDITS_MAX));
	printf("%s: %zu seeds and %d mutations passed\n", *argv, seeds.count, MUTATIONS);
	return 0;
}
