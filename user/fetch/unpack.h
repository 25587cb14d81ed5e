/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Passes bytes on, unpacked if they start like gzip, xz, zstd or zip. */

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct bg_sink {
	int (*write)(void *context, const void *bytes, size_t length, struct bg_error *err);
	void *context;
};

struct bg_unpacker;

/* `label` is for messages. NULL when memory runs out. */
struct bg_unpacker *bg_unpacker_new(const char *label, struct bg_sink output);
void bg_unpacker_free(struct bg_unpacker *unpacker);
struct bg_sink bg_unpacker_input(struct bg_unpacker *unpacker);
/* Fails if packed data is cut off. */
int bg_unpacker_finish(struct bg_unpacker *unpacker, struct bg_error *err);
bool bg_unpacker_was_packed(const struct bg_unpacker *unpacker);

/* Passes on the one list in an archive. */
int bg_unzip(const void *archive, size_t size, const char *label, struct bg_sink output,
	     struct bg_error *err);
