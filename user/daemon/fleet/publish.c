/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/fleet/publish.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "fleet/ancestry.h"

/* A host that has no connection at all says so sooner than an election would take. */
enum { CONNECTION_PATIENCE_MS = 5000 };
/* The number in a revision that is not trusted is believed only this far. */
enum { FOREIGN_REVISIONS_MAX = 1000000 };

static bool should_retry(struct bg_node *node, int rc, int64_t since)
{
	return !node->is_stopping && bg_should_retry(rc, since);
}

static int explain_outage(struct bg_node *node, int rc, struct bg_error *err)
{
	struct bg_host_report report = bg_node_report(node);

	if (rc == -EAGAIN && report.failing && !bg_broker_is_connected(node->broker))
		bg_error_set(err, "%s", report.error);
	return rc;
}

/* Publishing waits for a repair, unless the repair has failed for good. */
static int await_repair(struct bg_node *node, struct bg_error *err)
{
	const struct bg_worker *repair = &node->workers[BG_WORKER_REPAIR];
	bg_node_locked(node);

	if (!repair->failure || repair->failure == -EAGAIN)
		return -EAGAIN;
	*err = repair->cause;
	return -ESTALE;
}

/* Reads the manifest that a change is to build on. */
static int read_base(struct bg_node *node, struct bg_stored_manifest *stored, struct bg_error *err)
{
	int rc = bg_store_read(node, stored, err);

	if (rc == -ESTALE && stored->is_being_repaired)
		return await_repair(node, err);
	return rc ?: bg_store_check_replaceable(stored, err);
}

static int try_step(struct bg_worker *worker, bg_store_step *step, void *context,
		    struct bg_error *err)
{
	struct bg_node *node = worker->node;
	struct bg_stored_manifest stored;
	struct bg_error ignored;
	uint64_t sequence;
	int rc = read_base(node, &stored, err);

	if (!rc && !stored.sequence)
		rc = bg_broker_create_buckets(node->broker, err);
	if (rc)
		return rc;
	sequence = stored.sequence;
	rc = step(worker, &stored.manifest, context, err);
	/* Newer revisions can have collected a chunk since the manifest was read. */
	if (rc == -ENOENT && !bg_store_read(node, &stored, &ignored) && stored.sequence != sequence)
		return -EBUSY;
	return rc;
}

int bg_store_prepare(struct bg_worker *worker, const struct bg_job *job, bg_store_step *step,
		     void *context, struct bg_error *err)
{
	struct bg_node *node = worker->node;
	int64_t connected_at = job->queued_at;
	int rc;

	do {
		rc = try_step(worker, step, context, err);
		if (bg_broker_is_connected(node->broker))
			connected_at = bg_boot_ms();
	} while (bg_boot_ms() - connected_at < CONNECTION_PATIENCE_MS &&
		 should_retry(node, rc, job->queued_at));
	rc = explain_outage(node, rc, err);
	return rc ? bg_fail_in(err, rc, "nothing was published") : 0;
}

static int load_key(const struct bg_node *node, struct bg_signing_key *key, struct bg_error *err)
{
	int rc = bg_signing_key_load(key, node->settings.signing_key, err);

	if (!rc && !bg_key_is_trusted(&node->trusted, &key->public))
		return bg_fail(
			err, -EKEYREJECTED,
			"this host would refuse its own signature: add 'trust = %s' to [fleet] on every host",
			bg_public_key_format(&key->public).text);
	return rc;
}

/* One signed manifest on its way to the store. */
struct attempt {
	struct bg_signing_key key;
	struct bg_stored_manifest base;
	struct bg_buffer sealed;
	/* A write went unanswered, so it may have happened. */
	bool is_unanswered;
};

static void free_attempt(struct attempt *attempt)
{
	bg_signing_key_wipe(&attempt->key);
	bg_buffer_free(&attempt->sealed);
}

/* Nodes that accept what was refused here have counted its revisions, so those are skipped. */
static uint64_t next_revision(const struct bg_stored_manifest *base)
{
	uint64_t last = MAX(base->manifest.revision, base->known.revision) + base->refused;

	return MAX(last, MIN(base->foreign.revision, last + FOREIGN_REVISIONS_MAX)) + 1;
}

static int prepare(struct bg_worker *worker, struct bg_publishing *publishing,
		   struct attempt *attempt, struct bg_error *err)
{
	const struct bg_stored_manifest *base = &attempt->base;
	struct bg_manifest *manifest = &publishing->manifest;
	int rc;

	attempt->sealed.length = 0;
	*manifest = publishing->repairs ? base->known : base->manifest;
	manifest->revision = next_revision(base);
	publishing->base = base;
	rc = publishing->edit(worker, manifest, publishing->context, err);
	if (!rc && publishing->repairs)
		rc = load_key(worker->node, &attempt->key, err);
	if (rc)
		return rc;
	manifest->time = bg_wall_ms();
	bg_copy_string(manifest->fleet, worker->node->fleet);
	bg_copy_string(manifest->publisher, worker->node->host);
	if (!manifest->lineage[0])
		bg_random_name(manifest->lineage);
	bg_ancestry_add(manifest, worker->node->writer);
	return bg_manifest_seal(&attempt->sealed, manifest, &attempt->key, err);
}

static int read_for_repair(struct bg_node *node, struct bg_stored_manifest *stored,
			   struct bg_error *err)
{
	int rc = bg_store_read(node, stored, err);

	return rc == -ESTALE ? 0 : rc;
}

static int try_once(struct bg_worker *worker, struct bg_publishing *publishing,
		    struct attempt *attempt, struct bg_error *err)
{
	struct bg_node *node = worker->node;
	struct bg_stored_manifest stored;
	int rc = (publishing->repairs ? read_for_repair : read_base)(node, &stored, err);

	if (rc ||
	    (attempt->sealed.length && bg_manifest_equals(&stored.manifest, &publishing->manifest)))
		return rc;
	/* The same bytes go again, so that this host never signs two manifests for one place. */
	if (!attempt->sealed.length || stored.sequence != attempt->base.sequence ||
	    !bg_manifest_equals(&stored.manifest, &attempt->base.manifest)) {
		attempt->base = stored;
		rc = prepare(worker, publishing, attempt, err);
	}
	if (rc)
		return rc;
	rc = bg_broker_swap_manifest(node->broker, stored.sequence,
				     bg_buffer_span(&attempt->sealed), err);
	attempt->is_unanswered |= rc == -EAGAIN;
	return rc;
}

int bg_store_publish(struct bg_worker *worker, struct bg_publishing *publishing,
		     struct bg_error *err)
{
	bg_scoped(free_attempt) struct attempt attempt = {0};
	struct bg_node *node = worker->node;
	int64_t failing_since = 0;
	/* A repair often has nothing to sign. Any other change fails before it sends a chunk. */
	int rc = publishing->repairs ? 0 : load_key(node, &attempt.key, err);

	for (bool again = !rc; again;) {
		rc = try_once(worker, publishing, &attempt, err);
		failing_since = failing_since ?: bg_boot_ms();
		again = should_retry(node, rc, failing_since);
	}
	if (rc == BG_NOTHING_TO_PUBLISH) {
		publishing->manifest = attempt.base.manifest;
		return 0;
	}
	if (explain_outage(node, rc, err))
		return bg_fail_in(err, rc, "%s",
				  attempt.is_unanswered
					  ? "the change may or may not have been published"
					  : "nothing was published");
	bg_broker_announce(node->broker, bg_buffer_span(&attempt.sealed));
	publishing->is_published = true;
	worker->before = attempt.base.manifest;
	worker->after = publishing->manifest;
	if (attempt.base.refused && !publishing->note.message[0]) {
		bg_error_set(&publishing->note, "this replaced a revision that was refused: %s",
			     attempt.base.refusal.message);
	}
	if (publishing->note.message[0])
		bg_log("fleet: %s", publishing->note.message);
	return bg_node_offer(node, &publishing->manifest, err);
}

json_t *bg_publishing_json(const struct bg_worker *worker, const struct bg_publishing *publishing)
{
	return json_pack(
		"{sssIsbso*}", "name", worker->node->fleet, "revision",
		(json_int_t)MAX(publishing->is_published ? publishing->manifest.revision : 0,
				worker->applied.revision),
		"published", publishing->is_published, "note",
		publishing->note.message[0] ? bg_json_text(publishing->note.message) : NULL);
}
