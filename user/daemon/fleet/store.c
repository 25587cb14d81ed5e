/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/fleet/store.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"

#define HOW_TO_REPAIR "'bloomgate fleet repair' on an up-to-date publisher puts its state back"

/* A host that has no connection at all says so sooner than an election would take. */
enum { CONNECTION_PATIENCE_MS = 5000 };

static uint64_t newest_revision(struct bg_node *node)
{
	bg_node_locked(node);

	return node->newest.revision;
}

static int open_value(const struct bg_node *node, struct bg_buffer *value, uint64_t least,
		      struct bg_manifest *manifest, struct bg_error *err)
{
	int rc = value->length ? bg_manifest_open(manifest, bg_buffer_span(value), node->fleet,
						  &node->trusted, err)
			       : bg_fail(err, -ENOENT, "it was deleted, which nobody signed");

	if (!rc && manifest->revision < least)
		return bg_fail(err, -ESTALE, "it is the old revision %" PRIu64, manifest->revision);
	return rc;
}

/*
 * When the last value will not do, an earlier one may. A host that knows no revision yet reads all
 * that are kept, because it cannot otherwise tell an old one that has been stored again.
 */
static int find_manifest(struct bg_node *node, uint64_t least, struct bg_stored_manifest *stored,
			 struct bg_error *err)
{
	bg_autobuffer struct bg_buffer value = {0};
	struct bg_error ignored;
	struct bg_manifest manifest;
	int rc;

	memset(stored, 0, sizeof(*stored));
	rc = bg_broker_get_manifest(node->broker, &stored->sequence, &value, err);
	for (uint64_t back = 0, sequence = stored->sequence; !rc;) {
		if (!open_value(node, &value, MAX(least, stored->manifest.revision + 1), &manifest,
				back ? &ignored : &stored->refusal) &&
		    (!stored->manifest.revision ||
		     !strcmp(manifest.lineage, stored->manifest.lineage))) {
			if (stored->manifest.revision && !stored->refused)
				bg_error_set(&stored->refusal, "it is the old revision %" PRIu64,
					     stored->manifest.revision);
			stored->manifest = manifest;
			stored->refused = back;
		}
		if (!stored->manifest.revision)
			stored->refused = back + 1;
		if ((least && stored->manifest.revision) || ++back == BG_MANIFEST_HISTORY ||
		    !--sequence)
			break;
		rc = bg_broker_get_manifest(node->broker, &sequence, &value, err);
	}
	return rc == -ENOENT ? 0 : rc;
}

int bg_store_read(struct bg_node *node, struct bg_stored_manifest *stored, struct bg_error *err)
{
	uint64_t least = newest_revision(node);
	int rc = find_manifest(node, least, stored, err);

	if (rc)
		return rc;
	if (stored->refused && !stored->manifest.revision)
		rc = bg_fail(err, -ESTALE,
			     "the fleet's store holds nothing that this host accepts (%s)",
			     stored->refusal.message);
	else if (stored->manifest.revision)
		rc = bg_node_offer(node, &stored->manifest, err);
	else if (least)
		rc = bg_fail(err, -ESTALE, "the fleet's store has lost revision %" PRIu64, least);
	if (!rc)
		return 0;
	struct bg_error cause = *err;

	return bg_fail(err, rc, "%s: " HOW_TO_REPAIR, cause.message);
}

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

static int read_and_follow(struct bg_worker *worker, struct bg_error *err)
{
	struct bg_stored_manifest stored;
	int rc = bg_store_read(worker->node, &stored, err);

	if (!rc && !stored.sequence)
		rc = bg_broker_create_buckets(worker->node->broker, err);
	return rc ?: bg_worker_follow(worker, &stored.manifest, err);
}

int bg_store_catch_up(struct bg_worker *worker, const struct bg_job *job, struct bg_error *err)
{
	struct bg_node *node = worker->node;
	int64_t connected_at = job->queued_at;
	int rc;

	do {
		rc = read_and_follow(worker, err);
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

/* Hosts that trust what was refused here have counted its revisions, so those are skipped. */
static int prepare(struct bg_worker *worker, struct bg_publishing *publishing,
		   struct attempt *attempt, struct bg_error *err)
{
	const struct bg_stored_manifest *base = &attempt->base;
	struct bg_manifest *manifest = &publishing->manifest;
	int rc;

	attempt->sealed.length = 0;
	*manifest = base->manifest;
	rc = publishing->edit(worker, manifest, publishing->context, err);
	if (rc)
		return rc;
	manifest->revision += 1 + base->refused;
	manifest->time = bg_wall_ms();
	bg_copy_string(manifest->fleet, worker->node->fleet);
	bg_copy_string(manifest->publisher, worker->node->host);
	if (!manifest->lineage[0])
		bg_random_name(manifest->lineage);
	return bg_manifest_seal(&attempt->sealed, manifest, &attempt->key, err);
}

static int read_for_repair(struct bg_node *node, struct bg_stored_manifest *stored,
			   struct bg_error *err)
{
	int rc = bg_broker_create_buckets(node->broker, err) ?: bg_store_read(node, stored, err);
	bg_node_locked(node);

	stored->manifest = node->newest;
	return rc == -ESTALE ? 0 : rc;
}

static int try_once(struct bg_worker *worker, struct bg_publishing *publishing,
		    struct attempt *attempt, struct bg_error *err)
{
	struct bg_node *node = worker->node;
	struct bg_stored_manifest stored;
	int rc = (publishing->repairs ? read_for_repair : bg_store_read)(node, &stored, err);

	if (rc ||
	    (attempt->sealed.length && bg_manifest_equals(&stored.manifest, &publishing->manifest)))
		return rc;
	/* The same bytes go again, so that this host never signs two manifests for one place. */
	if (!attempt->sealed.length || stored.sequence != attempt->base.sequence) {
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
	int rc = load_key(node, &attempt.key, err);

	for (bool again = !rc; again;) {
		rc = try_once(worker, publishing, &attempt, err);
		failing_since = failing_since ?: bg_boot_ms();
		again = should_retry(node, rc, failing_since);
	}
	if (rc == BG_NOTHING_TO_PUBLISH)
		return 0;
	if (explain_outage(node, rc, err))
		return bg_fail_in(err, rc, "%s",
				  attempt.is_unanswered
					  ? "the change may or may not have been published"
					  : "nothing was published");
	bg_broker_announce(node->broker, bg_buffer_span(&attempt.sealed));
	publishing->is_published = true;
	worker->before = attempt.base.manifest;
	worker->after = publishing->manifest;
	if (attempt.base.refused) {
		bg_error_set(&publishing->note, "this replaced a revision that was refused: %s",
			     attempt.base.refusal.message);
		bg_log("fleet: %s", publishing->note.message);
	}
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
