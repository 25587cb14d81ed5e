/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

/* `what` names the file in messages. */
int bg_write_all(int fd, const void *bytes, size_t length, const char *what, struct bg_error *err);
/* Appends to `out` until end of file. More than `limit` bytes is -EFBIG. */
int bg_read_all(int fd, struct bg_buffer *out, size_t limit, const char *what,
		struct bg_error *err);
int bg_read_file(const char *path, struct bg_buffer *out, size_t limit, struct bg_error *err);

/* Makes the directory and its parents. */
int bg_make_directory(const char *path, mode_t mode, struct bg_error *err);
/* Syncs `fd`, renames it from `temporary` to `path` and syncs the directory. */
int bg_commit_file(int fd, const char *temporary, const char *path, struct bg_error *err);

/* These two end the process if the kernel refuses, because nothing safe could follow. */
void bg_close_from(int first);
void bg_random_bytes(void *out, size_t length);
