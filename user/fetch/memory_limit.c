/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fetch/memory_limit.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/span.h"

enum { FILE_BYTES_MAX = 64 << 10 };

/* Empty if it cannot be read. */
static struct bg_span read_text(const char *path, struct bg_buffer *text)
{
	struct bg_error ignored;

	return bg_span_of(
		bg_read_file(path, text, FILE_BYTES_MAX, &ignored) ? "" : bg_buffer_string(text));
}

/* The limits of a cgroup's ancestors bind it too. Where there is none, the file says "max". */
static uint64_t lowest_limit(const char *mount, struct bg_span cgroup, const char *file)
{
	uint64_t lowest = UINT64_MAX;

	for (; cgroup.end; cgroup.end = memrchr(cgroup.at, '/', bg_span_length(cgroup))) {
		bg_autobuffer struct bg_buffer text = {0};
		struct bg_path path;

		snprintf(path.text, sizeof(path.text), "%s%.*s/%s", mount,
			 (int)bg_span_length(cgroup), cgroup.at, file);
		uint64_t limit = strtoull(read_text(path.text, &text).at, NULL, 10);

		lowest = limit ? MIN(lowest, limit) : lowest;
	}
	return lowest;
}

/* Each line is NUMBER:CONTROLLERS:PATH. That of cgroup v2 names no controller. */
static uint64_t cgroup_limit(void)
{
	bg_autobuffer struct bg_buffer text = {0};
	struct bg_span lines = read_text("/proc/self/cgroup", &text);
	uint64_t lowest = UINT64_MAX;

	while (!bg_span_is_empty(lines)) {
		struct bg_span line = bg_span_cut(&lines, '\n');
		uint64_t limit = UINT64_MAX;

		bg_span_cut(&line, ':');
		if (bg_span_take(&line, ":"))
			limit = lowest_limit("/sys/fs/cgroup", line, "memory.max");
		else if (bg_span_take(&line, "memory:"))
			limit = lowest_limit("/sys/fs/cgroup/memory", line,
					     "memory.limit_in_bytes");
		lowest = MIN(lowest, limit);
	}
	return lowest;
}

/* What counts against the limit already. A sanitizer's shadow memory makes that terabytes. */
static uint64_t bytes_mapped(void)
{
	bg_autobuffer struct bg_buffer text = {0};
	const char *line = strstr(read_text("/proc/self/status", &text).at, "\nVmData:");

	return line ? strtoull(line + strlen("\nVmData:"), NULL, 10) << 10 : 0;
}

int bg_memory_limit_apply(struct bg_memory_limit *limit, struct bg_error *err)
{
	uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	uint64_t cgroup = cgroup_limit(), wanted;
	struct rlimit data;

	*limit = cgroup < machine
			 ? (struct bg_memory_limit){cgroup / 2, "half of its cgroup's memory limit"}
			 : (struct bg_memory_limit){machine / 2, "half of the machine's memory"};
	wanted = bytes_mapped() + limit->bytes;
	if (getrlimit(RLIMIT_DATA, &data))
		return bg_fail_errno(err, "the feed reader cannot read its memory limit");
	if (data.rlim_cur < wanted)
		*limit = (struct bg_memory_limit){data.rlim_cur, "its RLIMIT_DATA"};
	data.rlim_max = data.rlim_cur = MIN(data.rlim_cur, wanted);
	if (setrlimit(RLIMIT_DATA, &data))
		return bg_fail_errno(err, "the feed reader cannot limit its memory");
	return 0;
}
