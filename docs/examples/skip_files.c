/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A toy log-structured store. Each run is a file of "KEY VALUE" lines with a filter beside it, and
 * a lookup reads only the runs whose filter says "maybe".
 *
 *   skip_files write RUN <lines
 *   skip_files get KEY NEWEST-RUN ... OLDEST-RUN
 */

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <bloomgate/filter.h>

enum { LINE_BYTES = 1024 };

static void fail(const char *path, const char *reason)
{
	fprintf(stderr, "skip_files: %s: %s\n", path, reason);
	exit(2);
}

static const char *filter_path(const char *run)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s.filter", run);
	return path;
}

static int write_run(const char *run)
{
	/* The number of keys is not known yet, so the filter must grow. */
	struct bg_filter_options options = {.kind = BG_FILTER_SCALABLE, .keys = 4096, .rate = 1e-4};
	struct bg_filter *filter = NULL;
	char line[LINE_BYTES];
	FILE *file = fopen(run, "w");
	int result = bg_filter_new(&filter, &options);

	if (!file)
		fail(run, "cannot create it");
	while (!result && fgets(line, sizeof(line), stdin)) {
		fputs(line, file);
		result = bg_filter_add(filter, line, strcspn(line, " \n"));
	}
	if (fclose(file))
		fail(run, "cannot write it");
	if (result || (result = bg_filter_save(filter, filter_path(run))))
		fail(filter_path(run), strerror(-result));
	bg_filter_free(filter);
	return 0;
}

static bool may_have(const char *run, const char *key)
{
	struct bg_filter *filter;
	const char *reason;
	bool maybe;

	/* A real store maps each filter once, and keeps it. */
	if (bg_filter_map(&filter, filter_path(run), &reason))
		fail(filter_path(run), reason);
	maybe = bg_filter_contains(filter, key, strlen(key));
	bg_filter_free(filter);
	return maybe;
}

static bool print_from(const char *run, const char *key)
{
	char line[LINE_BYTES];
	FILE *file = fopen(run, "r");
	bool found = false;

	if (!file)
		fail(run, "cannot open it");
	printf("reading %s\n", run);
	while (!found && fgets(line, sizeof(line), file))
		found = strcspn(line, " \n") == strlen(key) && !strncmp(line, key, strlen(key));
	if (found)
		fputs(line, stdout);
	fclose(file);
	return found;
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "write"))
		return write_run(argv[2]);
	if (argc < 4 || strcmp(argv[1], "get"))
		fail("usage", "write RUN, or get KEY RUN...");
	for (int i = 3; i < argc; i++)
		if (may_have(argv[i], argv[2]) && print_from(argv[i], argv[2]))
			return 0;
	return 1;
}
