/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "kernel/datapath.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <pthread.h>

#include "base/scope.h"
#include "kernel/object.h"

/* The kernel's limit for one program. */
enum { MAPS_MAX = 64 };

struct shared_map {
	struct bpf_map_info info;
	int fd;
};

struct bg_datapath {
	struct bg_features features;
	size_t image_map_size;
	struct bg_array_map control;
	struct shared_map maps[MAPS_MAX];
	size_t map_count;
	int programs[BG_HOOKS];
};

static struct bg_datapath *allocate(void)
{
	struct bg_datapath *datapath = calloc(1, sizeof(*datapath));

	for (int hook = 0; datapath && hook < BG_HOOKS; hook++)
		datapath->programs[hook] = -1;
	return datapath;
}

void bg_datapath_free(struct bg_datapath *datapath)
{
	if (!datapath)
		return;
	bg_array_map_close(&datapath->control);
	for (size_t i = 0; i < datapath->map_count; i++)
		close(datapath->maps[i].fd);
	for (int hook = 0; hook < BG_HOOKS; hook++)
		bg_close(&datapath->programs[hook]);
	free(datapath);
}

static void release(struct bg_datapath **datapath)
{
	bg_datapath_free(*datapath);
}

static int duplicate(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, 3);
}

static const struct shared_map *find_map(const struct bg_datapath *datapath, const char *name)
{
	for (size_t i = 0; datapath && i < datapath->map_count; i++)
		if (!strcmp(datapath->maps[i].info.name, name))
			return &datapath->maps[i];
	return NULL;
}

int bg_datapath_map(const struct bg_datapath *datapath, const char *name)
{
	const struct shared_map *map = find_map(datapath, name);

	return map ? map->fd : -1;
}

/* Takes `fd` over. */
static bool keep_map(struct bg_datapath *datapath, int fd)
{
	struct shared_map map = {.fd = fd};
	uint32_t size = sizeof(map.info);

	if (fd < 0)
		return false;
	if (datapath->map_count == MAPS_MAX || bpf_obj_get_info_by_fd(fd, &map.info, &size)) {
		close(fd);
		return false;
	}
	datapath->maps[datapath->map_count++] = map;
	return true;
}

static int map_control(struct bg_datapath *datapath, struct bg_error *err)
{
	return bg_array_map_open(&datapath->control,
				 duplicate(bg_datapath_map(datapath, "bg_control")), err);
}

struct bg_control *bg_datapath_control(const struct bg_datapath *datapath)
{
	return datapath->control.data;
}

uint32_t bg_datapath_control_id(const struct bg_datapath *datapath)
{
	return datapath->control.id;
}

static bool is_wanted(const struct bpf_map *map)
{
	return !bpf_map__is_internal(map) && bpf_map__autocreate(map);
}

static bool has_same_shape(const struct bpf_map *map, const struct bpf_map_info *info)
{
	return bpf_map__type(map) == info->type && bpf_map__key_size(map) == info->key_size &&
	       bpf_map__value_size(map) == info->value_size &&
	       bpf_map__max_entries(map) == info->max_entries;
}

static int open_object(const struct bg_datapath *datapath, enum bg_hook hook,
		       struct bpf_object **object, struct bpf_program **program,
		       struct bg_error *err)
{
	struct bg_object_options options = {hook, datapath->features, datapath->image_map_size};

	return bg_object_open(object, program, &options, err);
}

/* Loading an object without its program makes just the maps. */
static int make_maps(struct bg_datapath *datapath, const struct bg_array_map *image,
		     const struct bg_datapath *previous, struct bg_error *err)
{
	bg_scoped(bg_object_close) struct bpf_object *object = NULL;
	struct bpf_program *program;
	struct bpf_map *map;
	int rc = open_object(datapath, BG_HOOK_TC_EGRESS, &object, &program, err);

	if (rc)
		return rc;
	bpf_program__set_autoload(program, false);
	bpf_object__for_each_map(map, object) {
		const struct shared_map *old = find_map(previous, bpf_map__name(map));

		if (!strcmp(bpf_map__name(map), "bg_image_slot"))
			rc |= bpf_map__set_inner_map_fd(map, image->fd);
		else if (old && is_wanted(map) && has_same_shape(map, &old->info))
			rc |= bpf_map__reuse_fd(map, old->fd);
	}
	if (rc)
		return bg_fail_errno(err, "cannot share the BPF maps");
	rc = bg_object_load(object, err);
	if (rc)
		return rc;
	bpf_object__for_each_map(map, object)
		if (is_wanted(map) && !keep_map(datapath, duplicate(bpf_map__fd(map))))
			return bg_fail_errno(err, "cannot keep BPF map %s", bpf_map__name(map));
	return map_control(datapath, err);
}

int bg_datapath_new(struct bg_datapath **datapath, const struct bg_array_map *image,
		    struct bg_features features, const struct bg_datapath *previous,
		    struct bg_error *err)
{
	bg_scoped(release) struct bg_datapath *made = allocate();
	int rc;

	if (!made)
		return bg_fail_memory(err);
	made->features = features;
	made->image_map_size = image->size;
	rc = make_maps(made, image, previous, err) ?: bg_datapath_swap(made, image, err);
	if (rc)
		return rc;
	bg_datapath_control(made)->layout = BG_LAYOUT;
	*datapath = bg_move(&made);
	return 0;
}

bool bg_datapath_fits(const struct bg_datapath *datapath, const struct bg_array_map *image,
		      struct bg_features features)
{
	return datapath && datapath->image_map_size == image->size &&
	       datapath->features.names == features.names &&
	       datapath->features.conversations == features.conversations;
}

int bg_datapath_swap(const struct bg_datapath *datapath, const struct bg_array_map *image,
		     struct bg_error *err)
{
	return bg_array_map_publish(image, bg_datapath_map(datapath, "bg_image_slot"), 0, err);
}

struct bg_features bg_datapath_features(const struct bg_datapath *datapath)
{
	return datapath->features;
}

int bg_datapath_open_object(const struct bg_datapath *datapath, enum bg_hook hook,
			    struct bpf_object **object, struct bpf_program **program,
			    struct bg_error *err)
{
	struct bpf_map *map;
	int rc = open_object(datapath, hook, object, program, err);

	if (rc)
		return rc;
	bpf_object__for_each_map(map, *object)
		if (is_wanted(map) &&
		    bpf_map__reuse_fd(map, bg_datapath_map(datapath, bpf_map__name(map))))
			return bg_fail_errno(err, "cannot share BPF map %s", bpf_map__name(map));
	return 0;
}

int bg_datapath_program(struct bg_datapath *datapath, enum bg_hook hook, struct bg_error *err)
{
	bg_scoped(bg_object_close) struct bpf_object *object = NULL;
	struct bpf_program *program;
	int rc;

	if (datapath->programs[hook] >= 0)
		return datapath->programs[hook];
	rc = bg_datapath_open_object(datapath, hook, &object, &program, err)
		     ?: bg_object_load(object, err);
	if (rc)
		return rc;
	datapath->programs[hook] = duplicate(bpf_program__fd(program));
	if (datapath->programs[hook] < 0)
		return bg_fail_errno(err, "cannot keep the BPF program");
	return datapath->programs[hook];
}

uint32_t bg_program_id(int program_fd)
{
	struct bpf_prog_info info = {0};
	uint32_t size = sizeof(info);

	return bpf_obj_get_info_by_fd(program_fd, &info, &size) ? 0 : info.id;
}

/* The maps of a program of this instance, or NULL for anyone else's. */
static struct bg_datapath *maps_of_program(int program_fd, uint64_t instance)
{
	bg_scoped(release) struct bg_datapath *found = allocate();
	uint32_t ids[MAPS_MAX];
	struct bpf_prog_info info = {.nr_map_ids = MAPS_MAX, .map_ids = (uintptr_t)ids};
	uint32_t size = sizeof(info);
	struct bg_error ignored;

	if (!found || bpf_obj_get_info_by_fd(program_fd, &info, &size) ||
	    strncmp(info.name, "bg_", 3) != 0)
		return NULL;
	for (uint32_t i = 0; i < info.nr_map_ids && i < MAPS_MAX; i++)
		keep_map(found, bpf_map_get_fd_by_id(ids[i]));
	if (map_control(found, &ignored) || bg_datapath_control(found)->instance != instance)
		return NULL;
	found->features.names = !strcmp(info.name, "bg_names");
	found->features.conversations =
		find_map(found, "bg_talks") && find_map(found, "bg_talks")->info.max_entries > 1;
	return bg_move(&found);
}

bool bg_program_is_ours(int program_fd, uint64_t instance)
{
	bg_scoped(release) struct bg_datapath *found = maps_of_program(program_fd, instance);

	return found;
}

/* Programs keep their maps alive, so nothing has to be pinned, and nothing can be unpinned. */
struct bg_datapath *bg_datapath_adopt(uint64_t instance)
{
	struct bg_datapath *newest = NULL;

	for (uint32_t id = 0; !bpf_prog_get_next_id(id, &id);) {
		bg_autoclose int fd = bpf_prog_get_fd_by_id(id);
		bg_scoped(release) struct bg_datapath *found = maps_of_program(fd, instance);

		if (found && bg_datapath_control(found)->layout == BG_LAYOUT) {
			bg_datapath_free(newest);
			newest = bg_move(&found);
		}
	}
	return newest;
}

void bg_datapath_sum(const struct bg_datapath *datapath, const char *map, uint32_t index,
		     void *total, size_t size)
{
	size_t cpus = libbpf_num_possible_cpus(), words = size / sizeof(uint64_t);
	bg_autofree uint64_t *values = calloc(cpus, size);
	uint64_t *sums = memset(total, 0, size);

	if (!values || bpf_map_lookup_elem(bg_datapath_map(datapath, map), &index, values))
		return;
	for (size_t i = 0; i < cpus * words; i++)
		sums[i % words] += values[i];
}

void bg_datapath_clear(const struct bg_datapath *datapath, const char *map, uint32_t index,
		       size_t size)
{
	bg_autofree void *zeroes = calloc(libbpf_num_possible_cpus(), size);

	if (zeroes)
		bpf_map_update_elem(bg_datapath_map(datapath, map), &index, zeroes, BPF_ANY);
}

void bg_datapath_keep_program(struct bg_datapath *datapath, enum bg_hook hook, int fd)
{
	if (datapath->programs[hook] < 0)
		datapath->programs[hook] = duplicate(fd);
}

struct warming {
	struct bg_datapath *datapath;
	enum bg_hook hook;
	pthread_t thread;
	bool started;
	int rc;
	struct bg_error err;
};

static void *warm_hook(void *context)
{
	struct warming *warming = context;

	warming->rc = bg_datapath_program(warming->datapath, warming->hook, &warming->err);
	return NULL;
}

/* Verifying the name parsers takes longer than compiling a million names, so hooks go side by side.
 */
int bg_datapath_warm(struct bg_datapath *datapath, const struct bg_datapath *previous,
		     struct bg_error *err)
{
	struct warming hooks[BG_HOOKS] = {0};
	int rc = 0;

	for (int hook = 0; previous && hook < BG_HOOKS; hook++) {
		if (previous->programs[hook] < 0)
			continue;
		hooks[hook] = (struct warming){datapath, hook};
		hooks[hook].started =
			!pthread_create(&hooks[hook].thread, NULL, warm_hook, &hooks[hook]);
		if (!hooks[hook].started)
			warm_hook(&hooks[hook]);
	}
	for (int hook = 0; hook < BG_HOOKS; hook++) {
		if (hooks[hook].started)
			pthread_join(hooks[hook].thread, NULL);
		if (hooks[hook].rc < 0) {
			rc = hooks[hook].rc;
			*err = hooks[hook].err;
		}
	}
	return rc;
}
