/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "base/file.h"

#include <err.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/scope.h"

enum { READ_STEP = 64 << 10 };

int bg_write_all(int fd, const void *bytes, size_t length, const char *what, struct bg_error *err)
{
	for (size_t done = 0; done < length;) {
		ssize_t step =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));

		if (step < 0)
			return bg_fail_errno(err, "cannot write %s", what);
		done += step;
	}
	return 0;
}

int bg_read_all(int fd, struct bg_buffer *out, size_t limit, const char *what, struct bg_error *err)
{
	for (size_t start = out->length; out->length - start <= limit;) {
		char *end = bg_buffer_reserve(out, READ_STEP);
		ssize_t step;

		if (!end)
			return bg_fail_memory(err);
		step = TEMP_FAILURE_RETRY(read(fd, end, READ_STEP));
		if (step < 0)
			return bg_fail_errno(err, "cannot read %s", what);
		if (!step)
			return 0;
		out->length += step;
	}
	return bg_fail(err, -EFBIG, "%s is larger than the limit of %zu bytes", what, limit);
}

int bg_read_file(const char *path, struct bg_buffer *out, size_t limit, struct bg_error *err)
{
	bg_autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return bg_fail_errno(err, "cannot open %s", path);
	return bg_read_all(fd, out, limit, path, err);
}

int bg_make_directory(const char *path, mode_t mode, struct bg_error *err)
{
	bg_autofree char *partial = strdup(path);

	if (!partial)
		return bg_fail_memory(err);
	for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(partial, 0755);
		*slash = '/';
	}
	if (mkdir(path, mode) && errno != EEXIST)
		return bg_fail_errno(err, "cannot make directory %s", path);
	return 0;
}

int bg_commit_file(int fd, const char *temporary, const char *path, struct bg_error *err)
{
	bg_autofree char *copy = strdup(path);
	bg_autoclose int directory = -1;

	if (!copy)
		return bg_fail_memory(err);
	if (fsync(fd) || rename(temporary, path))
		return bg_fail_errno(err, "cannot store %s", path);
	directory = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0 || fsync(directory))
		return bg_fail_errno(err, "cannot sync the directory of %s", path);
	return 0;
}

void bg_close_from(int first)
{
	if (syscall(SYS_close_range, first, ~0U, 0))
		err(2, "cannot close inherited descriptors");
}

void bg_random_bytes(void *out, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t step = TEMP_FAILURE_RETRY(getrandom((char *)out + done, length - done, 0));

		if (step < 0)
			err(2, "cannot get random bytes");
		done += step;
	}
}
