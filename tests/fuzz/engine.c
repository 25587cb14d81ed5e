/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Runs a target under libFuzzer. Its seeds go to the directory that BLOOMGATE_SEEDS names. */

#include <fcntl.h>
#include <limits.h>

#include "base/file.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

void fuzz_seed(const void *bytes, size_t size)
{
	const char *directory = getenv("BLOOMGATE_SEEDS");
	bg_autoclose int fd = -1;
	struct bg_error err;
	char path[PATH_MAX];
	static int count;

	if (!directory)
		return;
	snprintf(path, sizeof(path), "%s/seed-%d", directory, count++);
	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
	expect(!bg_write_all(fd, bytes, size, path, &err));
}

int LLVMFuzzerInitialize(bg_unused int *argc, char ***argv)
{
	/* Outside a test, CMocka's assertions would otherwise exit without a word. */
	setenv("CMOCKA_TEST_ABORT", "1", true);
	if (fuzz_start())
		return 0;
	fprintf(stderr, "%s: skipped, as it needs root\n", **argv);
	exit(0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	fuzz_one((struct input){bytes, size});
	return 0;
}
