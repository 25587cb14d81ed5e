/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `fleet`, `fleet repair` and `fleet leave`. */

#include <inttypes.h>

#include "daemon/fleet/store.h"

struct request_job {
	struct bg_job job;
	bg_fleet_done *done;
	void *context;
	struct bg_node *member;
	json_t *result;
};

static void reply(struct bg_job *queued)
{
	struct request_job *job = (struct request_job *)queued;

	if (!job->member->settings.name)
		bg_node_stop(job->member);
	job->done(queued->rc, &queued->err, job->result, job->context);
	free(job);
}

static int submit(bg_fleet_done *done, void *context, struct bg_worker *lane, struct bg_job work,
		  struct bg_error *err)
{
	struct request_job *job = malloc(sizeof(*job));

	if (!job)
		return bg_fail_memory(err);
	*job = (struct request_job){work, done, context, lane->member};
	bg_worker_submit(lane, &job->job);
	return 0;
}

/* Without the cluster, the reply still has this host's own state. */
static int read_hosts(struct bg_worker *lane, struct bg_job *queued, struct bg_error *err)
{
	struct request_job *job = (struct request_job *)queued;
	json_t *hosts = NULL;
	int rc = bg_link_read_hosts(lane->member, &hosts, err);

	job->result = bg_node_describe(lane->member);
	json_object_set_new(job->result, "hosts", hosts);
	return rc ? bg_fail_in(err, rc, "cannot list the other hosts") : 0;
}

int bg_fleet_list_hosts(struct bg_fleet *fleet, bg_fleet_done *done, void *context,
			struct bg_error *err)
{
	struct bg_node *member;

	return bg_fleet_find(fleet, &member, err)
		       ?: submit(done, context, &member->lanes[BG_WORKER_LINK],
				 (struct bg_job){read_hosts, reply}, err);
}

static int restore(struct bg_worker *lane, struct bg_manifest *head, bg_unused void *context,
		   struct bg_error *err)
{
	uint64_t enforced = bg_node_report(lane->member).revision;

	if (enforced != head->revision)
		return bg_fail(err, -EPERM,
			       "this host enforces revision %" PRIu64 " and has seen %" PRIu64
			       ": repair from one that is up to date",
			       enforced, head->revision);
	return bg_lists_repair(lane, head, err) ?: bg_entries_repair(lane, head, err);
}

static int publish_own_state(struct bg_worker *lane, struct bg_job *queued, struct bg_error *err)
{
	struct bg_publishing publishing = {restore, .repairs = true};
	int rc = bg_store_publish(lane, &publishing, err);

	if (!rc)
		((struct request_job *)queued)->result =
			json_pack("{so}", "fleet", bg_publishing_json(lane, &publishing));
	return rc;
}

int bg_fleet_repair(struct bg_fleet *fleet, bg_fleet_done *done, void *context,
		    struct bg_error *err)
{
	struct bg_node *member;

	return bg_fleet_find_publisher(fleet, &member, err)
		       ?: submit(done, context, &member->lanes[BG_WORKER_LISTS],
				 (struct bg_job){publish_own_state, reply}, err);
}

/* The other lane has no head to follow, so this one may work for both. */
static int apply_nothing(struct bg_worker *lane, bg_unused struct bg_job *job, struct bg_error *err)
{
	static const struct bg_manifest nothing;
	struct bg_worker *holds = &lane->member->lanes[BG_WORKER_ENTRIES];

	lane->is_in_doubt = holds->is_in_doubt = true;
	return lane->kind->follow(lane, &nothing, err) ?: holds->kind->follow(holds, &nothing, err);
}

int bg_fleet_leave(struct bg_fleet *fleet, bg_fleet_done *done, void *context, struct bg_error *err)
{
	struct bg_node *member = NULL;
	int rc = bg_fleet_start_leaving(fleet, &member, err)
			 ?: submit(done, context, &member->lanes[BG_WORKER_LISTS],
				   (struct bg_job){apply_nothing, reply}, err);

	if (rc && member)
		bg_node_stop(member);
	return rc;
}

int bg_fleet_make_signing_key(const char *path, json_t **result, struct bg_error *err)
{
	bg_scoped(bg_signing_key_wipe) struct bg_signing_key key;

	bg_signing_key_generate(&key);
	*result = json_pack("{ss}", "public_key", bg_public_key_format(&key.public).text);
	return bg_signing_key_save(&key, path, err);
}
