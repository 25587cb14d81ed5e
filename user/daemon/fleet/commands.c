/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `fleet`, `fleet repair` and `fleet leave`. */

#include <inttypes.h>

#include "daemon/fleet/store.h"

struct request_job {
	struct bg_job job;
	bg_fleet_done *done;
	void *context;
	struct bg_node *node;
	json_t *result;
};

static void reply(struct bg_job *queued)
{
	struct request_job *job = (struct request_job *)queued;

	if (!job->node->settings.name)
		bg_node_stop(job->node);
	job->done(queued->rc, &queued->err, job->result, job->context);
	free(job);
}

static int submit(bg_fleet_done *done, void *context, struct bg_worker *worker, struct bg_job work,
		  struct bg_error *err)
{
	struct request_job *job = malloc(sizeof(*job));

	if (!job)
		return bg_fail_memory(err);
	*job = (struct request_job){work, done, context, worker->node};
	bg_worker_submit(worker, &job->job);
	return 0;
}

/* Without the cluster, the reply still has this host's own state. */
static int read_hosts(struct bg_worker *worker, struct bg_job *queued, struct bg_error *err)
{
	struct request_job *job = (struct request_job *)queued;
	json_t *hosts = NULL;
	int rc = bg_link_read_hosts(worker->node, &hosts, err);

	job->result = bg_node_describe(worker->node);
	json_object_set_new(job->result, "hosts", hosts);
	return rc ? bg_fail_in(err, rc, "cannot list the other hosts") : 0;
}

int bg_fleet_list_hosts(struct bg_fleet *fleet, bg_fleet_done *done, void *context,
			struct bg_error *err)
{
	struct bg_node *node;

	return bg_fleet_find(fleet, &node, err)
		       ?: submit(done, context, &node->workers[BG_WORKER_LINK],
				 (struct bg_job){read_hosts, reply}, err);
}

static int restore(struct bg_worker *worker, struct bg_manifest *manifest, bg_unused void *context,
		   struct bg_error *err)
{
	uint64_t enforced = bg_node_report(worker->node).revision;

	if (enforced != manifest->revision)
		return bg_fail(err, -EPERM,
			       "this host enforces revision %" PRIu64 " and has seen %" PRIu64
			       ": repair from one that is up to date",
			       enforced, manifest->revision);
	return bg_lists_repair(worker, manifest, err) ?: bg_entries_repair(worker, manifest, err);
}

static int publish_own_state(struct bg_worker *worker, struct bg_job *queued, struct bg_error *err)
{
	struct bg_publishing publishing = {restore, .repairs = true};
	int rc = bg_store_publish(worker, &publishing, err);

	if (!rc)
		((struct request_job *)queued)->result =
			json_pack("{so}", "fleet", bg_publishing_json(worker, &publishing));
	return rc;
}

int bg_fleet_repair(struct bg_fleet *fleet, bg_fleet_done *done, void *context,
		    struct bg_error *err)
{
	struct bg_node *node;

	return bg_fleet_find_publisher(fleet, &node, err)
		       ?: submit(done, context, &node->workers[BG_WORKER_LISTS],
				 (struct bg_job){publish_own_state, reply}, err);
}

/* The other worker has no manifest to follow, so this one may work for both. */
static int apply_nothing(struct bg_worker *worker, bg_unused struct bg_job *job,
			 struct bg_error *err)
{
	static const struct bg_manifest nothing;
	struct bg_worker *entries = &worker->node->workers[BG_WORKER_ENTRIES];

	worker->is_in_doubt = entries->is_in_doubt = true;
	return worker->kind->follow(worker, &nothing, err)
		       ?: entries->kind->follow(entries, &nothing, err);
}

int bg_fleet_leave(struct bg_fleet *fleet, bg_fleet_done *done, void *context, struct bg_error *err)
{
	struct bg_node *node = NULL;
	int rc = bg_fleet_start_leaving(fleet, &node, err)
			 ?: submit(done, context, &node->workers[BG_WORKER_LISTS],
				   (struct bg_job){apply_nothing, reply}, err);

	if (rc && node)
		bg_node_stop(node);
	return rc;
}

int bg_fleet_make_signing_key(const char *path, json_t **result, struct bg_error *err)
{
	bg_scoped(bg_signing_key_wipe) struct bg_signing_key key;

	bg_signing_key_generate(&key);
	*result = json_pack("{ss}", "public_key", bg_public_key_format(&key.public).text);
	return bg_signing_key_save(&key, path, err);
}
