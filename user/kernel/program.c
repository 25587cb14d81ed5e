/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kernel/program.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "base/scope.h"
#include "datapath/tables/control.h"
#include "kernel/array_map.h"

enum { REMEMBERED = 64 };

uint32_t bg_program_id(int fd)
{
	struct bpf_prog_info info = {0};
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(fd, &info, &size) ? 0 : info.id;
}

/* Both the control map and the entry's state start with the instance. */
static bool read_owner(struct bg_program *program, uint32_t map_id)
{
	const char *name = bg_program_is_entry(program) ? "bg_entry_state" : "bg_control";
	bg_scoped(bg_array_map_close) struct bg_array_map map = {0};
	bg_autoclose int fd = bpf_map_get_fd_by_id(map_id);
	struct bpf_map_info info = {0};
	uint32_t size = sizeof(info);
	const struct bg_control *control;
	struct bg_error ignored;

	if (bpf_obj_get_info_by_fd(fd, &info, &size) || strcmp(info.name, name) != 0 ||
	    bg_array_map_open(&map, bg_move_fd(&fd), &ignored))
		return false;
	control = map.data;
	program->instance = control->instance;
	program->layout = bg_program_is_entry(program) ? 0 : control->layout;
	return true;
}

struct bg_program bg_program_describe(uint32_t id)
{
	struct bg_program program = {0};
	struct bpf_prog_info info = {.nr_map_ids = BG_PROGRAM_MAPS_MAX,
				     .map_ids = (uintptr_t)program.map_ids};
	bg_autoclose int fd = bpf_prog_get_fd_by_id(id);
	uint32_t size = sizeof(info);

	if (bpf_obj_get_info_by_fd(fd, &info, &size))
		return program;
	program.id = id;
	program.map_count = MIN(info.nr_map_ids, BG_PROGRAM_MAPS_MAX);
	memcpy(program.name, info.name, sizeof(program.name));
	for (uint32_t i = 0; bg_is_our_program_name(program.name) && i < program.map_count; i++)
		if (read_owner(&program, program.map_ids[i]))
			break;
	return program;
}

uint64_t bg_program_instance(uint32_t id)
{
	static struct {
		uint32_t id;
		uint64_t instance;
	} known[REMEMBERED];
	struct bg_program program;

	if (known[id % REMEMBERED].id == id)
		return known[id % REMEMBERED].instance;
	program = bg_program_describe(id);
	/* A want of descriptors must not turn one of ours into a stranger for good. */
	if (program.instance || (program.id && !bg_is_our_program_name(program.name))) {
		known[id % REMEMBERED].id = id;
		known[id % REMEMBERED].instance = program.instance;
	}
	return program.instance;
}
