/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/fleet/store.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"

#define HOW_TO_REPAIR "'bloomgate fleet repair' on an up-to-date publisher puts its state back"

/* A host that has no connection at all says so sooner than an election would take. */
enum { CONNECTION_PATIENCE_MS = 5000 };

static uint64_t newest_revision(struct bg_node *member)
{
	bg_node_locked(member);

	return member->newest.revision;
}

static int open_value(const struct bg_node *member, struct bg_buffer *value, uint64_t least,
		      struct bg_manifest *head, struct bg_error *err)
{
	int rc = value->length ? bg_manifest_open(head, bg_buffer_span(value), member->fleet,
						  &member->trusted, err)
			       : bg_fail(err, -ENOENT, "it was deleted, which nobody signed");

	if (!rc && head->revision < least)
		return bg_fail(err, -ESTALE, "it is the old revision %" PRIu64, head->revision);
	return rc;
}

/*
 * When the last value will not do, an earlier one may. A host that knows no revision yet reads all
 * that are kept, because it cannot otherwise tell an old one that has been stored again.
 */
static int find_head(struct bg_node *member, uint64_t least, struct bg_stored_manifest *stored,
		     struct bg_error *err)
{
	bg_autobuffer struct bg_buffer value = {0};
	struct bg_error ignored;
	struct bg_manifest head;
	int rc;

	memset(stored, 0, sizeof(*stored));
	rc = bg_broker_get_manifest(member->broker, &stored->sequence, &value, err);
	for (uint64_t back = 0, sequence = stored->sequence; !rc;) {
		if (!open_value(member, &value, MAX(least, stored->head.revision + 1), &head,
				back ? &ignored : &stored->refusal) &&
		    (!stored->head.revision || !strcmp(head.lineage, stored->head.lineage))) {
			if (stored->head.revision && !stored->refused)
				bg_error_set(&stored->refusal, "it is the old revision %" PRIu64,
					     stored->head.revision);
			stored->head = head;
			stored->refused = back;
		}
		if (!stored->head.revision)
			stored->refused = back + 1;
		if ((least && stored->head.revision) || ++back == BG_MANIFEST_HISTORY ||
		    !--sequence)
			break;
		rc = bg_broker_get_manifest(member->broker, &sequence, &value, err);
	}
	return rc == -ENOENT ? 0 : rc;
}

int bg_store_read(struct bg_node *member, struct bg_stored_manifest *stored, struct bg_error *err)
{
	uint64_t least = newest_revision(member);
	int rc = find_head(member, least, stored, err);

	if (rc)
		return rc;
	if (stored->refused && !stored->head.revision)
		rc = bg_fail(err, -ESTALE,
			     "the fleet's store holds nothing that this host accepts (%s)",
			     stored->refusal.message);
	else if (stored->head.revision)
		rc = bg_node_offer(member, &stored->head, err);
	else if (least)
		rc = bg_fail(err, -ESTALE, "the fleet's store has lost revision %" PRIu64, least);
	if (!rc)
		return 0;
	struct bg_error cause = *err;

	return bg_fail(err, rc, "%s: " HOW_TO_REPAIR, cause.message);
}

static bool should_retry(struct bg_node *member, int rc, int64_t since)
{
	return !member->is_stopping && bg_should_retry(rc, since);
}

static int explain_outage(struct bg_node *member, int rc, struct bg_error *err)
{
	struct bg_host_report report = bg_node_report(member);

	if (rc == -EAGAIN && report.failing && !bg_broker_is_connected(member->broker))
		bg_error_set(err, "%s", report.error);
	return rc;
}

static int read_and_follow(struct bg_worker *lane, struct bg_error *err)
{
	struct bg_stored_manifest stored;
	int rc = bg_store_read(lane->member, &stored, err);

	if (!rc && !stored.sequence)
		rc = bg_broker_create_buckets(lane->member->broker, err);
	return rc ?: bg_worker_follow(lane, &stored.head, err);
}

int bg_store_catch_up(struct bg_worker *lane, const struct bg_job *job, struct bg_error *err)
{
	struct bg_node *member = lane->member;
	int64_t connected_at = job->queued_at;
	int rc;

	do {
		rc = read_and_follow(lane, err);
		if (bg_broker_is_connected(member->broker))
			connected_at = bg_boot_ms();
	} while (bg_boot_ms() - connected_at < CONNECTION_PATIENCE_MS &&
		 should_retry(member, rc, job->queued_at));
	rc = explain_outage(member, rc, err);
	return rc ? bg_fail_in(err, rc, "nothing was published") : 0;
}

static int load_key(const struct bg_node *member, struct bg_signing_key *key, struct bg_error *err)
{
	int rc = bg_signing_key_load(key, member->settings.signing_key, err);

	if (!rc && !bg_key_is_trusted(&member->trusted, &key->public))
		return bg_fail(
			err, -EKEYREJECTED,
			"this host would refuse its own signature: add 'trust = %s' to [fleet] on every host",
			bg_public_key_format(&key->public).text);
	return rc;
}

/* One signed head on its way to the store. */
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
static int prepare(struct bg_worker *lane, struct bg_publishing *publishing,
		   struct attempt *attempt, struct bg_error *err)
{
	const struct bg_stored_manifest *base = &attempt->base;
	struct bg_manifest *head = &publishing->head;
	int rc;

	attempt->sealed.length = 0;
	*head = base->head;
	rc = publishing->edit(lane, head, publishing->context, err);
	if (rc)
		return rc;
	head->revision += 1 + base->refused;
	head->time = bg_wall_ms();
	bg_copy_string(head->fleet, lane->member->fleet);
	bg_copy_string(head->publisher, lane->member->host);
	if (!head->lineage[0])
		bg_random_name(head->lineage);
	return bg_manifest_seal(&attempt->sealed, head, &attempt->key, err);
}

static int read_for_repair(struct bg_node *member, struct bg_stored_manifest *stored,
			   struct bg_error *err)
{
	int rc =
		bg_broker_create_buckets(member->broker, err) ?: bg_store_read(member, stored, err);
	bg_node_locked(member);

	stored->head = member->newest;
	return rc == -ESTALE ? 0 : rc;
}

static int try_once(struct bg_worker *lane, struct bg_publishing *publishing,
		    struct attempt *attempt, struct bg_error *err)
{
	struct bg_node *member = lane->member;
	struct bg_stored_manifest stored;
	int rc = (publishing->repairs ? read_for_repair : bg_store_read)(member, &stored, err);

	if (rc || (attempt->sealed.length && bg_manifest_equals(&stored.head, &publishing->head)))
		return rc;
	/* The same bytes go again, so that this host never signs two heads for one place. */
	if (!attempt->sealed.length || stored.sequence != attempt->base.sequence) {
		attempt->base = stored;
		rc = prepare(lane, publishing, attempt, err);
	}
	if (rc)
		return rc;
	rc = bg_broker_swap_manifest(member->broker, stored.sequence,
				     bg_buffer_span(&attempt->sealed), err);
	attempt->is_unanswered |= rc == -EAGAIN;
	return rc;
}

int bg_store_publish(struct bg_worker *lane, struct bg_publishing *publishing, struct bg_error *err)
{
	bg_scoped(free_attempt) struct attempt attempt = {0};
	struct bg_node *member = lane->member;
	int64_t failing_since = 0;
	int rc = load_key(member, &attempt.key, err);

	for (bool again = !rc; again;) {
		rc = try_once(lane, publishing, &attempt, err);
		failing_since = failing_since ?: bg_boot_ms();
		again = should_retry(member, rc, failing_since);
	}
	if (rc == BG_NOTHING_TO_PUBLISH)
		return 0;
	if (explain_outage(member, rc, err))
		return bg_fail_in(err, rc, "%s",
				  attempt.is_unanswered
					  ? "the change may or may not have been published"
					  : "nothing was published");
	bg_broker_announce(member->broker, bg_buffer_span(&attempt.sealed));
	publishing->is_published = true;
	lane->before = attempt.base.head;
	lane->after = publishing->head;
	if (attempt.base.refused) {
		bg_error_set(&publishing->note, "this replaced a revision that was refused: %s",
			     attempt.base.refusal.message);
		bg_log("fleet: %s", publishing->note.message);
	}
	return bg_node_offer(member, &publishing->head, err);
}

json_t *bg_publishing_json(const struct bg_worker *lane, const struct bg_publishing *publishing)
{
	return json_pack("{sssIsbso*}", "name", lane->member->fleet, "revision",
			 (json_int_t)MAX(publishing->is_published ? publishing->head.revision : 0,
					 lane->applied.revision),
			 "published", publishing->is_published, "note",
			 publishing->note.message[0] ? bg_json_text(publishing->note.message)
						     : NULL);
}
