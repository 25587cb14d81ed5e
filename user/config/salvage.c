/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "config/salvage.h"

#include <sys/mman.h>

#include "base/file.h"
#include "base/span.h"
#include "config/config.h"

enum { FILE_MAX_BYTES = 4 << 20, LONGEST_HISTORY = 1000 };

/* NULL if the two lines are no valid configuration. */
static json_t *parse(struct bg_span header, struct bg_span line)
{
	bg_autoclose int fd = memfd_create("configuration", MFD_CLOEXEC);
	struct bg_error ignored;
	json_t *config = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (dprintf(fd, "%.*s\n%.*s\n", (int)bg_span_length(header), header.at,
		    (int)bg_span_length(line), line.at) > 0)
		bg_config_read(&config, path, &ignored);
	return config;
}

static void merge(json_t *config, json_t *part, const json_t *defaults)
{
	const char *name, *key;
	json_t *section, *value;

	json_object_del(part, "list");
	json_object_del(part, "fleet");
	json_object_foreach(part, name, section) {
		json_t *into = json_object_get(config, name);

		if (!into) {
			json_object_set(config, name, section);
			continue;
		}
		json_object_foreach(section, key, value) {
			json_t *known = json_object_get(into, key);

			if (json_is_array(known))
				json_array_extend(known, value);
			else if (json_is_object(known))
				json_object_update(known, value);
			else if (!json_equal(value,
					     json_object_get(json_object_get(defaults, name), key)))
				json_object_set(into, key, value);
		}
	}
}

int bg_config_salvage(json_t **config, const char *path, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer text = {0};
	bg_autojson json_t *defaults = NULL;
	struct bg_span rest, header = bg_span_of("");
	int rc = bg_config_read(&defaults, "/dev/null", err);

	if (rc)
		return rc;
	*config = json_deep_copy(defaults);
	/* The mistake may be in this setting, and a version that is forgotten is gone for good. */
	if (json_object_set_new(bg_config_section(*config, "daemon"), "history",
				json_real(LONGEST_HISTORY)))
		return bg_fail_memory(err);
	if (bg_read_file(path, &text, FILE_MAX_BYTES, err))
		return 0;
	rest = bg_span_of(bg_buffer_string(&text));
	bg_span_take(&rest, "\xef\xbb\xbf");
	while (!bg_span_is_empty(rest)) {
		struct bg_span line = bg_span_trim(bg_span_cut(&rest, '\n'));
		bg_autojson json_t *part = NULL;

		if (bg_span_starts(line, "[")) {
			header = line;
			line = bg_span_of("");
		}
		part = parse(header, line);
		merge(*config, part, defaults);
	}
	return 0;
}
