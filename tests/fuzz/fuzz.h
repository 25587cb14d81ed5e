/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* What a target gives to libFuzzer (engine.c) and to the replay (replay.c), and gets from them. */

#include <stdint.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/scope.h"

struct input {
	const uint8_t *bytes;
	size_t size;
};

/* Prepares the target and offers its seeds. False if it needs root and has not got it. */
bool fuzz_start(void);
void fuzz_one(struct input input);

void fuzz_seed(const void *bytes, size_t size);
/* Most inputs start with a byte of options. */
void fuzz_seed_with(uint8_t options, const void *bytes, size_t size);
void fuzz_seed_text(uint8_t options, const char *text);
void fuzz_seed_files(uint8_t options, const char *pattern);

/* These take from the front, and give less or zeroes at the end. */
uint8_t take_byte(struct input *input);
struct input take_bytes(struct input *input, size_t size);
/* A length of two bytes, and that many bytes. */
struct input take_piece(struct input *input);
void put_piece(struct bg_buffer *out, uint8_t options, const void *bytes, size_t size);

/* In memory of exactly that size, so that the sanitizer sees any read past it. */
void *copy_of(struct input input);
/* The path of a file that holds the input until the next call. */
const char *file_of(struct input input);
/* Whether a message would do no harm on a terminal. */
bool is_plain_text(const char *text);

void fuzz_fail(const char *file, int line, const char *claim) __attribute__((noreturn));
#define expect(claim) ((claim) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #claim))
