/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Tells whose a loaded program is. */

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The kernel's limit. */
enum { BG_PROGRAM_MAPS_MAX = 64 };

struct bg_program {
	uint32_t id;
	char name[16];
	uint32_t map_ids[BG_PROGRAM_MAPS_MAX], map_count;
	/* Zero for a program that is not bloomgate's, of whichever release. */
	uint64_t instance;
	/* Of a filter's maps. */
	uint32_t layout;
};

/* All zero if it has gone. */
struct bg_program bg_program_describe(uint32_t id);
/* Remembers its answers, so it is only for programs on links, and for one thread at a time. */
uint64_t bg_program_instance(uint32_t id);
uint32_t bg_program_id(int fd);

static inline bool bg_is_our_program_name(const char *name)
{
	return !strncmp(name, "bg_", 3);
}

static inline bool bg_program_is_entry(const struct bg_program *program)
{
	return !strcmp(program->name, "bg_entry");
}
