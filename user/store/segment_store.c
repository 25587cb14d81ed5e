/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "store/segment_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"

static void close_directory(DIR **directory)
{
	if (*directory)
		closedir(*directory);
}

static const char *next_file(DIR *directory)
{
	const struct dirent *entry;

	while (directory && (entry = readdir(directory)))
		if (entry->d_name[0] != '.')
			return entry->d_name;
	return NULL;
}

static struct bg_path staged_path(const char *name)
{
	return bg_path(BG_PLACE_STATE, "incoming/%s", name);
}

static struct bg_path stored_path(const char *digest)
{
	return bg_path(BG_PLACE_STATE, "segments/%s", digest);
}

int bg_segment_store_prepare(bool *is_empty, struct bg_error *err)
{
	bg_scoped(close_directory) DIR *directory = opendir(stored_path("").text);

	*is_empty = !next_file(directory);
	return bg_make_directory(bg_path(BG_PLACE_STATE, "segments").text, 0700, err)
		       ?: bg_make_directory(bg_path(BG_PLACE_STATE, "incoming").text, 0700, err);
}

int bg_staged_create(struct bg_staged *staged, struct bg_error *err)
{
	struct bg_path path = staged_path("XXXXXX");
	int fd = mkostemp(path.text, O_CLOEXEC);

	if (fd < 0)
		return bg_fail_errno(err, "cannot create a file in %s", staged_path("").text);
	flock(fd, LOCK_SH);
	bg_copy_string(staged->name, strrchr(path.text, '/') + 1);
	return fd;
}

int bg_staged_parse(struct bg_staged *staged, const char *name, struct bg_error *err)
{
	int rc = bg_check_label("a segment's name", name, err);

	if (!rc)
		bg_copy_string(staged->name, name);
	return rc;
}

int bg_staged_open(const struct bg_staged *staged, const struct bg_digest *expected,
		   struct bg_segment **segment, struct bg_error *err)
{
	return bg_segment_open(segment, staged_path(staged->name).text, expected, err);
}

int bg_staged_keep(struct bg_staged *staged, const struct bg_segment *segment, struct bg_error *err)
{
	struct bg_path from = staged_path(staged->name);
	bg_autoclose int fd = open(from.text, O_RDONLY | O_CLOEXEC);
	int rc = fd < 0 ? bg_fail_errno(err, "cannot open %s", from.text)
			: bg_commit_file(fd, from.text, stored_path(segment->digest.hex).text, err);

	if (!rc)
		staged->name[0] = '\0';
	return rc;
}

void bg_staged_discard(struct bg_staged *staged)
{
	if (staged->name[0])
		unlink(staged_path(staged->name).text);
	staged->name[0] = '\0';
}

void bg_staged_sweep(void)
{
	bg_scoped(close_directory) DIR *directory = opendir(staged_path("").text);

	for (const char *name; (name = next_file(directory));) {
		bg_autoclose int fd = openat(dirfd(directory), name, O_RDONLY | O_CLOEXEC);
		struct stat status;

		/* Its writer locks a file just after making it. */
		if (fd >= 0 && !fstat(fd, &status) &&
		    (status.st_size || labs(time(NULL) - status.st_mtime) > 5) &&
		    !flock(fd, LOCK_EX | LOCK_NB))
			unlinkat(dirfd(directory), name, 0);
	}
}

int bg_segment_store_open(const struct bg_digest *digest, struct bg_segment **segment,
			  struct bg_error *err)
{
	return bg_segment_open(segment, stored_path(digest->hex).text, digest, err);
}

void bg_segment_store_sweep(const json_t *kept)
{
	bg_scoped(close_directory) DIR *directory = opendir(stored_path("").text);

	for (const char *name; (name = next_file(directory));)
		if (!json_object_get(kept, name))
			unlinkat(dirfd(directory), name, 0);
}
