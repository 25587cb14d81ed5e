/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Stored filters by path. */

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "filter/layers.h"

int bg_filter_refuse(int code, const char *fault, const char **reason)
{
	if (reason)
		*reason = fault ?: strerror(-code);
	return code;
}

static int map_descriptor(struct bg_filter **filter, int fd, const char **reason)
{
	struct stat status;
	void *mapping;
	int result;

	if (fstat(fd, &status))
		return bg_filter_refuse(-errno, NULL, reason);
	if (!S_ISREG(status.st_mode))
		return bg_filter_refuse(-EINVAL, "it is not a regular file", reason);
	if (!status.st_size)
		return bg_filter_refuse(-EBADMSG, "it is empty", reason);
	mapping = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
	if (mapping == MAP_FAILED)
		return bg_filter_refuse(-errno, NULL, reason);
	result = bg_filter_view(filter, mapping, status.st_size, reason);
	if (result) {
		munmap(mapping, status.st_size);
		return result;
	}
	(*filter)->mapping = mapping;
	(*filter)->mapping_size = status.st_size;
	return 0;
}

int bg_filter_map(struct bg_filter **filter, const char *path, const char **reason)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), result;

	if (fd < 0)
		return bg_filter_refuse(-errno, NULL, reason);
	result = map_descriptor(filter, fd, reason);
	close(fd);
	return result;
}

int bg_filter_load(struct bg_filter **filter, const char *path, const char **reason)
{
	struct bg_filter *view = NULL;
	int result = bg_filter_map(&view, path, reason);

	if (result)
		return result;
	result = bg_filter_copy(filter, view);
	bg_filter_free(view);
	return result ? bg_filter_refuse(result, NULL, reason) : 0;
}

static int sync_and_close(int fd)
{
	int result = fsync(fd) ? -errno : 0;

	close(fd);
	return result;
}

int bg_filter_save(const struct bg_filter *filter, const char *path)
{
	char temporary[PATH_MAX];
	struct stat old;
	int fd, written, synced;
	uint32_t suffix;

	if (getentropy(&suffix, sizeof(suffix)))
		return -errno;
	if (snprintf(temporary, sizeof(temporary), "%s.%08x", path, suffix) >= PATH_MAX)
		return -ENAMETOOLONG;
	/* A file that was private stays private. */
	fd = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		  stat(path, &old) ? 0666 : old.st_mode & 0666);
	if (fd < 0)
		return -errno;
	written = bg_filter_write(filter, fd);
	synced = sync_and_close(fd);
	if (written || synced || rename(temporary, path)) {
		int result = written ?: synced ?: -errno;

		unlink(temporary);
		return result;
	}
	fd = open(dirname(temporary), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : sync_and_close(fd);
}
