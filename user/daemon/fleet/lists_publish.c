/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * A change with --fleet first runs here as a dry run against the fleet's newest lists, which
 * applies every guard. What that would have enforced is published, and then followed as any
 * manifest.
 */

#include <inttypes.h>

#include "daemon/fleet/lists.h"

/* What the change does to one list. An empty name in either state means that there is none. */
struct intent {
	char name[BG_LABEL_MAX + 1];
	struct bg_fleet_list before, after;
	struct bg_segment *segment;
};

typedef bg_array(struct intent) intents;

struct list_job {
	struct bg_job job;
	struct bg_fleet *fleet;
	/* Never itself in the queue of changes. */
	struct bg_change *change;
	intents intents;
	/* Of the manifest last edited. */
	bg_fleet_index index;
	struct bg_loop_call *call;
};

static void free_intents(intents *all)
{
	bg_array_each(intent, all)
		bg_segment_close(intent->segment);
	free(all->items);
}

static const struct bg_fleet_list *or_none(const struct bg_fleet_list *list)
{
	return list->name[0] ? list : NULL;
}

static bool add_intent(intents *all, const struct bg_list *before, const struct bg_list *after)
{
	struct intent intent = {0};

	if (before)
		intent.before = bg_fleet_list_of(before);
	if (after)
		intent.after = bg_fleet_list_of(after);
	bg_copy_string(intent.name, after ? intent.after.name : intent.before.name);
	if (!bg_array_reserve(all, 1))
		return false;
	intent.segment = after ? bg_segment_ref(after->segment) : NULL;
	return bg_array_push(all, intent);
}

static void end_trial(struct bg_change *trial)
{
	struct list_job *job = trial->context;
	struct bg_change *change = job->change;

	change->updates = trial->updates;
	memset(&trial->updates, 0, sizeof(trial->updates));
	change->changed = trial->changed;
	change->build_failed = trial->build_failed;
	bg_array_each(update, &change->updates)
		if (!trial->rc && !update->rc && update->changed &&
		    !add_intent(&job->intents, bg_version_find(trial->base, update->name),
				bg_version_find(&trial->next.version, update->name)))
			trial->rc = bg_fail_memory(&trial->err);
	bg_loop_call_finish(job->call, trial->rc, &trial->err);
}

static int plan_trial(struct bg_change *trial, struct bg_error *err)
{
	struct bg_change *change = ((struct list_job *)trial->context)->change;
	int rc;

	change->base = trial->base;
	rc = change->plan ? change->plan(change, err) : 0;

	bg_array_each(update, &change->updates)
		update->origin = BG_ORIGIN_FLEET;
	trial->updates = change->updates;
	memset(&change->updates, 0, sizeof(change->updates));
	return rc;
}

static int start_trial(struct bg_loop_call *call, struct bg_error *err)
{
	struct list_job *job = call->context;
	struct bg_change *trial = bg_change_new("%s", job->change->summary);

	if (!trial)
		return bg_fail_memory(err);
	job->call = call;
	trial->dry_run = true;
	trial->tolerant = job->change->tolerant;
	trial->skips_image = !job->change->dry_run && !job->change->lockout.guarding;
	trial->is_way_back = job->change->is_way_back;
	trial->lockout = job->change->lockout;
	trial->plan = plan_trial;
	trial->done = end_trial;
	trial->context = job;
	bg_changes_submit(job->fleet->changes, trial);
	return BG_LATER;
}

/* Rules that the store has already, under any name, are not sent again. */
static int place_segment(struct bg_worker *worker, struct intent *intent,
			 const bg_fleet_index *index, uint64_t serial, struct bg_error *err)
{
	const struct bg_segment *segment = intent->segment;
	struct bg_blob *blob = &intent->after.segment;
	const char *bytes = segment->data;

	if (blob->serial == serial)
		return 0;
	bg_array_each(list, index)
		if (!strcmp(list->segment.digest.hex, segment->digest.hex)) {
			*blob = list->segment;
			return 0;
		}
	return bg_blob_store(blob, worker->node->broker, bg_lists_worker.name, serial,
			     (struct bg_span){bytes, bytes + segment->size}, &segment->digest, err);
}

static int put_intent(struct bg_worker *worker, struct intent *intent, bg_fleet_index *index,
		      uint64_t serial, struct bg_error *err)
{
	struct bg_fleet_list *list = bg_fleet_index_find(index, intent->name);
	int rc = intent->segment ? place_segment(worker, intent, index, serial, err) : 0;

	if (rc)
		return rc;
	if (list && intent->segment)
		*list = intent->after;
	else if (list)
		bg_fleet_index_remove(index, list);
	else if (index->count == BG_LISTS_MAX)
		return bg_fail(err, -E2BIG, "the fleet has %d lists already", BG_LISTS_MAX);
	else if (intent->segment && !bg_array_push(index, intent->after))
		return bg_fail_memory(err);
	return 0;
}

static int store_index(struct bg_worker *worker, struct bg_manifest *manifest, intents *changes,
		       bg_fleet_index *index, struct bg_error *err)
{
	bg_autobuffer struct bg_buffer text = {0};
	uint64_t serial = ++manifest->lists.serial;
	int rc = 0;

	bg_array_each(intent, changes)
		rc = rc ?: put_intent(worker, intent, index, serial, err);
	return rc ?: bg_fleet_index_write(&text, index, err)
		  ?: bg_blob_store(&manifest->lists.index, worker->node->broker, bg_lists_worker.name, serial, bg_buffer_span(&text), NULL, err);
}

/* Another publisher's change to other lists is kept. One to the same list stops this one. */
static int edit(struct bg_worker *worker, struct bg_manifest *manifest, void *context,
		struct bg_error *err)
{
	struct list_job *job = context;
	bool is_needed = false;
	int rc;

	job->index.count = 0;
	rc = bg_lists_load_index(worker->node, manifest, &job->index, err);
	/* Two newer changes can have collected it since the manifest was read. */
	if (rc)
		return rc == -ENOENT && manifest->lists.serial != worker->applied.lists.serial
			       ? -EBUSY
			       : rc;
	bg_array_each(intent, &job->intents) {
		const struct bg_fleet_list *now = bg_fleet_index_find(&job->index, intent->name);

		if (bg_fleet_list_equals(now, or_none(&intent->after)))
			continue;
		if (!bg_fleet_list_equals(now, or_none(&intent->before)))
			return bg_fail(
				err, -EEXIST,
				"another publisher changed list '%s' at the same time: see 'bloomgate show " BG_FLEET_PREFIX
				"%s', and run this again to replace that",
				intent->name, intent->name);
		is_needed = true;
	}
	return is_needed ? store_index(worker, manifest, &job->intents, &job->index, err)
			 : BG_NOTHING_TO_PUBLISH;
}

static int run(struct bg_worker *worker, struct bg_job *queued, struct bg_error *err)
{
	struct list_job *job = (struct list_job *)queued;
	struct bg_change *change = job->change;
	struct bg_publishing publishing = {edit, job};
	int rc = bg_store_catch_up(worker, queued, err)
			 ?: bg_on_loop(bg_node_loop(worker->node), start_trial, job, err);

	if (!rc && !change->dry_run)
		rc = bg_store_publish(worker, &publishing, err);
	if (rc)
		return rc;
	change->fleet = bg_publishing_json(worker, &publishing);
	if (change->dry_run)
		return 0;
	rc = bg_lists_apply(worker, &publishing.manifest, &job->index, change, err);
	if (rc && publishing.is_published)
		bg_error_prefix(err, "revision %" PRIu64 " is published, but not yet enforced here",
				publishing.manifest.revision);
	if (!rc)
		bg_worker_mark_applied(worker, &publishing.manifest);
	return rc;
}

static void finish(struct bg_job *queued)
{
	struct list_job *job = (struct list_job *)queued;
	struct bg_change *change = job->change;

	change->rc = queued->rc;
	change->err = queued->err;
	change->version = bg_changes_version(job->fleet->changes)->number;
	change->done(change);
	bg_change_free(change);
	free_intents(&job->intents);
	free(job->index.items);
	free(job);
}

void bg_fleet_publish_change(const struct bg_publisher *publisher, struct bg_change *change)
{
	struct bg_fleet *fleet = publisher->part;
	struct bg_node *node = NULL;
	struct bg_error err;
	int rc = bg_fleet_find_publisher(fleet, &node, &err);
	struct list_job *job = rc ? NULL : malloc(sizeof(*job));

	if (!job) {
		bg_changes_refuse(fleet->changes, change, rc ?: bg_fail_memory(&err), &err);
		return;
	}
	*job = (struct list_job){.job = {run, finish}, .fleet = fleet, .change = change};
	bg_worker_submit(&node->workers[BG_WORKER_LISTS], &job->job);
}

struct gathering {
	struct bg_fleet *fleet;
	intents *all;
};

static int gather_enforced(struct bg_loop_call *call, struct bg_error *err)
{
	const struct gathering *gathering = call->context;

	bg_array_each(list, &bg_changes_version(gathering->fleet->changes)->lists) {
		int rc = list->origin != BG_ORIGIN_FLEET
				 ? 0
				 : bg_list_open(list, err) ?: add_intent(gathering->all, NULL, list) ? 0 : bg_fail_memory(err);

		if (rc)
			return rc;
	}
	return 0;
}

int bg_lists_repair(struct bg_worker *worker, struct bg_manifest *manifest, struct bg_error *err)
{
	bg_scoped(free_intents) intents enforced = {0};
	bg_autoarray bg_fleet_index index = {0};

	return bg_on_loop(bg_node_loop(worker->node), gather_enforced,
			  &(struct gathering){worker->node->owner, &enforced}, err)
		       ?: store_index(worker, manifest, &enforced, &index, err);
}
