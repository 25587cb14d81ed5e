/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/fleet/store.h"

#include <inttypes.h>

#include "fleet/ancestry.h"

#define HOW_TO_REJOIN \
	"If no publisher has this host's state, leave the fleet here and join it again"

struct search {
	struct bg_node *node;
	struct bg_stored_manifest *stored;
	/* How many values lie after the one in hand, and after the foreign one. */
	size_t depth, foreign_depth;
};

static void note_refused(struct search *search, struct bg_span value, int rc,
			 const struct bg_error *cause)
{
	struct bg_stored_manifest *stored = search->stored;
	struct bg_manifest foreign;

	if (!search->depth)
		stored->refusal = *cause;
	if (stored->has_foreign ||
	    !bg_manifest_is_well_formed(&foreign, value, search->node->fleet) ||
	    (foreign.revision && bg_manifest_includes(&stored->known, &foreign)))
		return;
	stored->has_foreign = true;
	stored->foreign = foreign;
	search->foreign_depth = search->depth;
	bg_error_set(
		&stored->foreign_refusal,
		"%s: %s, or discard that revision with 'bloomgate fleet repair --force' on a publisher",
		cause->message,
		rc == -EPROTO ? "upgrade this host" : "add it as 'trust' in [fleet] and reload");
}

static void consider(struct search *search, struct bg_span value)
{
	struct bg_stored_manifest *stored = search->stored;
	struct bg_manifest manifest, *best = &stored->manifest;
	struct bg_error cause;
	int rc = bg_span_is_empty(value)
			 ? bg_fail(&cause, -ENOENT, "it was deleted, which nobody signed")
			 : bg_manifest_open(&manifest, value, search->node->fleet,
					    &search->node->trusted, &cause);

	if (rc) {
		note_refused(search, value, rc, &cause);
	} else if (manifest.revision > best->revision && bg_manifest_includes(&manifest, best)) {
		if (best->revision && !stored->refused)
			bg_error_set(&stored->refusal, "it is the old revision %" PRIu64,
				     best->revision);
		*best = manifest;
		stored->refused = search->depth;
	}
	if (!best->revision)
		stored->refused = search->depth + 1;
}

/*
 * When the last value will not do, an earlier one may. A node that knows no revision yet reads all
 * that are kept, because it cannot otherwise tell an old one that has been stored again.
 */
static int find_manifest(struct bg_node *node, struct bg_stored_manifest *stored,
			 struct bg_error *err)
{
	struct search search = {.node = node, .stored = stored};
	bg_autobuffer struct bg_buffer value = {0};
	int rc = bg_broker_get_manifest(node->broker, &stored->sequence, &value, err);

	for (uint64_t sequence = stored->sequence; !rc;) {
		consider(&search, bg_buffer_span(&value));
		if ((stored->known.revision &&
		     bg_manifest_includes(&stored->manifest, &stored->known)) ||
		    ++search.depth == BG_MANIFEST_HISTORY || !--sequence)
			break;
		rc = bg_broker_get_manifest(node->broker, &sequence, &value, err);
	}
	if (search.foreign_depth >= stored->refused ||
	    (stored->foreign.revision &&
	     bg_manifest_includes(&stored->manifest, &stored->foreign))) {
		stored->has_foreign = false;
		stored->foreign = (struct bg_manifest){0};
	}
	if (stored->has_foreign && !search.foreign_depth)
		stored->refusal = stored->foreign_refusal;
	return rc == -ENOENT ? 0 : rc;
}

/* Says what is wrong in `cause`. */
static enum bg_store_state compare(struct bg_node *node, const struct bg_stored_manifest *stored,
				   struct bg_error *cause)
{
	const struct bg_manifest *manifest = &stored->manifest, *known = &stored->known;

	if (stored->refused && !manifest->revision) {
		bg_error_set(cause, "the fleet's store has nothing that this host accepts (%s)",
			     stored->refusal.message);
		return BG_STORE_EMPTY;
	}
	if (manifest->revision < known->revision && bg_manifest_includes(known, manifest)) {
		bg_error_set(cause, "the fleet's store has lost revision %" PRIu64,
			     known->revision);
		return manifest->revision ? BG_STORE_BEHIND : BG_STORE_EMPTY;
	}
	if (!manifest->revision || !bg_node_offer(node, manifest, cause))
		return BG_STORE_CURRENT;
	return bg_manifest_continues(manifest, known->lineage) ||
			       bg_manifest_continues(known, manifest->lineage)
		       ? BG_STORE_FORKED
		       : BG_STORE_RESTARTED;
}

int bg_store_check_replaceable(const struct bg_stored_manifest *stored, struct bg_error *err)
{
	if (!stored->has_foreign)
		return 0;
	return bg_fail(err, -ESTALE, "the fleet's store has a revision that this host refuses: %s",
		       stored->foreign_refusal.message);
}

/*
 * An emptied store is repaired only on request. An operator may have emptied it on purpose, and
 * another lineage may be an old one that somebody has stored again.
 */
int bg_store_read(struct bg_node *node, struct bg_stored_manifest *stored, struct bg_error *err)
{
	struct bg_error cause;
	int rc;

	memset(stored, 0, sizeof(*stored));
	stored->known = bg_node_newest(node);
	rc = find_manifest(node, stored, err);
	if (rc)
		return rc;
	stored->state = compare(node, stored, &cause);
	if (stored->state == BG_STORE_CURRENT) {
		stored->known = stored->manifest;
		return 0;
	}
	if (stored->has_foreign)
		return bg_store_check_replaceable(stored, err);
	if (stored->state == BG_STORE_RESTARTED)
		return bg_fail(
			err, -ESTALE,
			"%s: 'bloomgate fleet repair' on an up-to-date publisher of the earlier state merges the two. " HOW_TO_REJOIN,
			cause.message);
	if (stored->state == BG_STORE_EMPTY)
		return bg_fail(err, -ESTALE, "%s: " BG_HOW_TO_REPAIR, cause.message);
	if (!node->settings.signing_key)
		return bg_fail(err, -ESTALE,
			       "%s: a publisher that has the revision puts it back. " HOW_TO_REJOIN,
			       cause.message);
	stored->is_being_repaired = true;
	if (!node->is_repairing)
		bg_worker_wake(&node->workers[BG_WORKER_REPAIR]);
	return bg_fail(err, -ESTALE, "%s, and this host is putting it back", cause.message);
}
