/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * Every change of lists goes through one queue, and becomes at most one version: sync the
 * segments, load the image, commit the catalog, swap, acknowledge. A failure changes nothing.
 */

#include <sys/queue.h>

#include "daemon/enforce/lockout.h"
#include "store/segment_store.h"

/* An option that stays as it is, or has its default in a new list. */
enum { BG_KEEP = -1 };

struct bg_list_options {
	int action, direction, silent, as_is;
};

/* What a change does to one list. */
struct bg_update {
	char name[sizeof(((struct bg_list *)0)->name)];
	/* Who asks. The configuration may take a local list over; nothing else crosses origins. */
	enum bg_origin origin;
	bool remove;
	/*
	 * The new rules: a file under incoming/, checked against `digest` if that is set, or else
	 * the segment `digest` on the shelf. With neither, the rules stay. The file is removed with
	 * the change.
	 */
	struct bg_staged incoming;
	struct bg_digest digest;
	struct bg_list_options options;
	/* Accepts a list that has lost more than half of its rules. */
	bool force;
	/* Part of a rollback, and to which version. */
	bool restores;
	uint64_t restored_version;
	/* The daemon's own doing, such as a refresh, and no sign that the operator is still there.
	 */
	bool automatic;
	/* Owned. Where the rules came from, for subscriptions.h. NULL leaves that as it is. */
	json_t *source;

	/* The outcome. `digest` is then that of the new rules. */
	int rc;
	struct bg_error err;
	bool changed;
	struct bg_digest replaced;
	/* Owned. What `push` prints. */
	json_t *report;
};

struct bg_change {
	struct bg_daemon *daemon;
	bg_array(struct bg_update) updates;
	/* Shown by `versions`. */
	char summary[160];
	bool dry_run;
	/* An update that fails is left out, and the others go ahead. */
	bool tolerant;
	/* Builds a new image even if no list changes. */
	bool rebuild;
	/* Turns the name parsers on, for a ban that is to follow. */
	bool needs_names;
	/* Fails if they do not load, where another change would go on with addresses only. */
	bool insists_on_names;
	struct bg_lockout lockout;
	/* Undoes the updates after this long, unless they are confirmed. */
	int64_t confirm_ms;
	/* Is published to the fleet first. Such a change needs `done`, and takes no `record`. */
	bool for_fleet;

	/* These run on the loop, and may be NULL. */
	/* When its turn comes. It may add updates, now that daemon->live is what they apply to. */
	int (*plan)(struct bg_change *change, struct bg_error *err);
	/* Within the transaction that commits it, even if no list changed. */
	int (*record)(struct bg_change *change, struct bg_error *err);
	/* Last of all, and never from within bg_change_submit(). The change is then freed. */
	void (*done)(struct bg_change *change);
	void *context;

	/* The outcome. */
	int rc;
	struct bg_error err;
	bool changed;
	uint64_t version;
	/* Owned. What became of it in the fleet. */
	json_t *fleet;

	/* The rest belongs to the queue. */
	struct bg_ruleset next;
	bool is_over;
	TAILQ_ENTRY(bg_change) link;
};

/* NULL when memory runs out. */
struct bg_change *bg_change_new(struct bg_daemon *daemon, const char *summary, ...) bg_printf(2, 3);
/* With every option BG_KEEP. Valid until the next one is added. NULL when memory runs out. */
struct bg_update *bg_change_add(struct bg_change *change, const char *name);
void bg_change_submit(struct bg_change *change);
/* For one that is not submitted after all. */
void bg_change_free(struct bg_change *change);

static inline void bg_change_release(struct bg_change **change)
{
	bg_change_free(*change);
}

/* A `done` that answers the request in `context`. */
void bg_change_reply(struct bg_change *change);

/* Whether a change is being built that may turn the name parsers off. */
bool bg_changes_may_drop_names(void);
/* Queues a new image of the same version, with a new seed. */
void bg_changes_rebuild(struct bg_daemon *daemon);
void bg_changes_rebuild_if_outdated(struct bg_daemon *daemon);
