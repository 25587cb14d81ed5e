/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Brings this host's fleet lists in line with a manifest: download what is new, then swap once. */

#include <inttypes.h>

#include "daemon/fleet/lists.h"
#include "daemon/sources/source.h"

struct download {
	struct bg_staged staged;
	int fd;
	bool is_needed;
};

struct following {
	struct bg_worker *worker;
	const struct bg_manifest *manifest;
	const bg_fleet_index *index;
	struct bg_change *own;
	/* One for each list of the index. */
	struct download *downloads;
	struct bg_loop_call *call;
};

struct bg_fleet_list bg_fleet_list_of(const struct bg_list *list)
{
	struct bg_fleet_list made = {.options = list->options, .segment.digest = list->digest};

	bg_copy_string(made.name, list->name + strlen(BG_FLEET_PREFIX));
	return made;
}

int bg_lists_load_index(struct bg_node *node, const struct bg_manifest *manifest,
			bg_fleet_index *index, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer text = {0};
	int rc = !manifest->lists.index.size
			 ? 0
			 : bg_blob_load(&manifest->lists.index, node->broker, bg_lists_worker.name, &text, err)
				   ?: bg_fleet_index_read(index, bg_buffer_span(&text), err);

	return rc ? bg_fail_in(err, rc, "the index of lists") : 0;
}

static struct bg_list *find_live(const struct following *following, const char *name)
{
	char full[BG_LABEL_MAX + 17];

	bg_fleet_name_list(full, name);
	return bg_version_find(bg_changes_version(following->worker->node->owner->changes), full);
}

static struct bg_update *find_own(const struct following *following, const char *name)
{
	if (following->own)
		bg_array_each(update, &following->own->updates)
			if (!update->rc && !strcmp(update->name + strlen(BG_FLEET_PREFIX), name))
				return update;
	return NULL;
}

static int find_missing(struct bg_loop_call *call, bg_unused struct bg_error *err)
{
	struct following *following = call->context;

	for (size_t i = 0; i < following->index->count; i++) {
		const struct bg_fleet_list *list = &following->index->items[i];
		const struct bg_list *live = find_live(following, list->name);
		struct bg_update *own = find_own(following, list->name);
		struct download *download = &following->downloads[i];

		if (own && own->staged.name[0] &&
		    !strcmp(own->digest.hex, list->segment.digest.hex)) {
			download->staged = own->staged;
			own->staged = (struct bg_staged){0};
		} else {
			download->is_needed =
				!live || !bg_list_is_whole(live) ||
				strcmp(live->digest.hex, list->segment.digest.hex) != 0;
		}
	}
	return 0;
}

static int fetch(struct bg_node *node, const struct bg_fleet_list *list, struct download *download,
		 struct bg_error *err)
{
	struct bg_segment *kept;
	int rc;

	/* After a rollback the rules are still on the shelf. */
	if (!bg_segment_store_open(&list->segment.digest, &kept, err)) {
		bg_segment_close(kept);
		return 0;
	}
	download->fd = bg_staged_create(&download->staged, err);
	rc = download->fd < 0 ? download->fd
			      : bg_blob_save(&list->segment, node->broker, bg_lists_worker.name,
					     download->fd, err);
	return rc ? bg_fail_in(err, rc, "list '%s'", list->name) : 0;
}

/* What another host has replaced stays replaced, until the feed that this one follows changes. */
static bool settle_source(struct bg_update *update, const struct bg_update *own,
			  const struct bg_list *live, const struct bg_core *core)
{
	bg_autosource struct bg_source source = {0};

	if (own) {
		update->has_source = own->has_source;
		update->automatic = own->automatic;
		update->restores = own->restores;
		return bg_source_copy(&update->source, &own->source);
	}
	bg_source_load(core, update->name, &source);
	update->restores = live && bg_source_is_fetchable(&source);
	update->has_source = !update->restores;
	return true;
}

static int plan_list(struct bg_change *change, const struct bg_fleet_list *list,
		     struct download *download, struct bg_error *err)
{
	const struct following *following = change->context;
	const struct bg_list *live = find_live(following, list->name);
	const struct bg_update *own = find_own(following, list->name);
	struct bg_fleet_list now = live ? bg_fleet_list_of(live) : (struct bg_fleet_list){0};
	struct bg_update *update;

	if (!own && !download->is_needed && bg_fleet_list_equals(&now, list))
		return 0;
	update = bg_change_add(change, "");
	if (!update)
		return bg_fail_memory(err);
	bg_fleet_name_list(update->name, list->name);
	update->origin = BG_ORIGIN_FLEET;
	update->digest = list->segment.digest;
	update->options = list->options;
	update->given = BG_ALL_OPTIONS;
	/* The publisher has judged that. */
	update->force = true;
	update->staged = download->staged;
	download->staged = (struct bg_staged){0};
	return settle_source(update, own, live, following->worker->node->owner->core)
		       ? 0
		       : bg_fail_memory(err);
}

static int plan(struct bg_change *change, struct bg_error *err)
{
	const struct following *following = change->context;
	int rc = 0;

	bg_array_each(list, &change->base->lists) {
		struct bg_update *update;

		if (list->origin != BG_ORIGIN_FLEET ||
		    bg_fleet_index_find(following->index, bg_fleet_list_of(list).name))
			continue;
		update = bg_change_add(change, list->name);
		if (!update)
			return bg_fail_memory(err);
		update->origin = BG_ORIGIN_FLEET;
		update->remove = true;
	}
	for (size_t i = 0; !rc && i < following->index->count; i++)
		rc = plan_list(change, &following->index->items[i], &following->downloads[i], err);
	return rc;
}

static void record(struct bg_change *change, struct bg_transaction *transaction)
{
	const struct following *following = change->context;

	bg_transaction_put(transaction, BG_FLEET_RECORDS, following->worker->kind->name,
			   bg_manifest_record(following->manifest));
}

static void done(struct bg_change *change)
{
	const struct following *following = change->context;

	bg_array_each(update, &change->updates)
		if (update->rc)
			bg_error_prefix(&change->err, "list '%s'", update->name);
	bg_loop_call_finish(following->call, change->rc, &change->err);
}

static int submit(struct bg_loop_call *call, struct bg_error *err)
{
	struct following *following = call->context;
	const struct bg_manifest *manifest = following->manifest;
	struct bg_change *change = manifest->revision
					   ? bg_change_new("fleet revision %" PRIu64 " from %s",
							   manifest->revision, manifest->publisher)
					   : bg_change_new("leave the fleet");

	if (!change)
		return bg_fail_memory(err);
	following->call = call;
	change->plan = plan;
	change->record = record;
	change->done = done;
	change->context = following;
	change->is_by_operator = !following->own || following->own->is_by_operator;
	bg_changes_submit(following->worker->node->owner->changes, change);
	return BG_LATER;
}

int bg_lists_apply(struct bg_worker *worker, const struct bg_manifest *manifest,
		   const bg_fleet_index *index, struct bg_change *own, struct bg_error *err)
{
	bg_autofree struct download *downloads = calloc(index->count + 1, sizeof(*downloads));
	struct following following = {worker, manifest, index, own, downloads};
	int rc;

	if (!downloads)
		return bg_fail_memory(err);
	rc = bg_on_loop(bg_node_loop(worker->node), find_missing, &following, err);
	for (size_t i = 0; i < index->count; i++) {
		downloads[i].fd = -1;
		if (!rc && downloads[i].is_needed)
			rc = fetch(worker->node, &index->items[i], &downloads[i], err);
	}
	rc = rc ?: bg_on_loop(bg_node_loop(worker->node), submit, &following, err);
	for (size_t i = 0; i < index->count; i++) {
		bg_staged_discard(&downloads[i].staged);
		bg_close(&downloads[i].fd);
	}
	if (!rc)
		worker->is_in_doubt = false;
	return rc;
}

static int follow(struct bg_worker *worker, const struct bg_manifest *manifest,
		  struct bg_error *err)
{
	bg_autoarray bg_fleet_index index = {0};

	if (!worker->is_in_doubt &&
	    !strcmp(manifest->lists.index.digest.hex, worker->applied.lists.index.digest.hex))
		return 0;
	return bg_lists_load_index(worker->node, manifest, &index, err)
		       ?: bg_lists_apply(worker, manifest, &index, NULL, err);
}

static int keep_blobs(struct bg_node *node, const struct bg_manifest *manifest, json_t *kept,
		      struct bg_error *err)
{
	bg_autoarray bg_fleet_index index = {0};
	int rc = bg_lists_load_index(node, manifest, &index, err);

	bg_blob_keep(kept, &manifest->lists.index);
	bg_array_each(list, &index)
		bg_blob_keep(kept, &list->segment);
	return rc;
}

/* The lists of the manifest before stay too, for hosts that are still downloading them. */
static int collect_garbage(struct bg_worker *worker, const struct bg_manifest *before,
			   const struct bg_manifest *after, struct bg_error *err)
{
	bg_autojson json_t *kept = json_object();

	keep_blobs(worker->node, before, kept, err);
	return keep_blobs(worker->node, after, kept, err)
		       ?: bg_blobs_collect(worker->node->broker, bg_lists_worker.name,
					   after->lists.serial, kept, err);
}

const struct bg_worker_kind bg_lists_worker = {BG_LISTS_WORKER, follow, collect_garbage};
