/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <glob.h>
#include <sys/mman.h>

#include "base/file.h"
#include "fuzz/fuzz.h"

void fuzz_fail(const char *file, int line, const char *claim)
{
	fprintf(stderr, "%s:%d: expected %s\n", file, line, claim);
	abort();
}

void fuzz_seed_with(uint8_t options, const void *bytes, size_t size)
{
	bg_autobuffer struct bg_buffer seed = {0};

	bg_buffer_append(&seed, &options, 1);
	bg_buffer_append(&seed, bytes, size);
	fuzz_seed(seed.data, seed.length);
}

void fuzz_seed_text(uint8_t options, const char *text)
{
	fuzz_seed_with(options, text, strlen(text));
}

void fuzz_seed_files(uint8_t options, const char *pattern)
{
	bg_scoped(globfree) glob_t found = {0};

	expect(!glob(pattern, 0, NULL, &found));
	for (size_t i = 0; i < found.gl_pathc; i++) {
		bg_autobuffer struct bg_buffer file = {0};
		struct bg_error err;

		expect(!bg_read_file(found.gl_pathv[i], &file, 1 << 20, &err));
		fuzz_seed_with(options, file.data, file.length);
	}
}

struct input take_bytes(struct input *input, size_t size)
{
	struct input taken = {input->bytes, size < input->size ? size : input->size};

	input->bytes += taken.size;
	input->size -= taken.size;
	return taken;
}

uint8_t take_byte(struct input *input)
{
	return input->size ? *take_bytes(input, 1).bytes : 0;
}

struct input take_piece(struct input *input)
{
	size_t high = take_byte(input);

	return take_bytes(input, high << 8 | take_byte(input));
}

void put_piece(struct bg_buffer *out, uint8_t options, const void *bytes, size_t size)
{
	bg_buffer_append(out, (uint8_t[]){options, size >> 8, size}, 3);
	bg_buffer_append(out, bytes, size);
}

void *copy_of(struct input input)
{
	void *copy = malloc(input.size ?: 1);

	expect(copy);
	return memcpy(copy, input.bytes, input.size);
}

const char *file_of(struct input input)
{
	static char path[32];
	static int fd;

	if (!*path) {
		fd = memfd_create("input", MFD_CLOEXEC);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	}
	expect(pwrite(fd, input.bytes, input.size, 0) == (ssize_t)input.size);
	expect(!ftruncate(fd, input.size));
	return path;
}

bool is_plain_text(const char *text)
{
	for (; *text; text++)
		if ((uint8_t)*text < ' ' || *text == 0x7f)
			return false;
	return true;
}
