/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Bans and allows: held by owners in the catalog, and enforced by the overlay. */

#include "base/span.h"
#include "daemon/lists/queue.h"

struct bg_bans {
	struct bg_core *core;
	struct bg_active *active;
	/* NULL until the queue has been made. */
	struct bg_changes *changes;
	struct event *sweep_again;
	bool is_sweep_failing;
	/* Those in the catalog that could not be read at start. The keys are owned. */
	bg_array(struct bg_entry) damaged;
	size_t deferred_count;
};

/* Puts the stored entries in the overlay. */
int bg_bans_new(struct bg_bans **bans, struct bg_core *core, struct bg_active *active,
		struct bg_error *err);

/* What the bans have dropped and flagged: {"drop", "flag"}. */
json_t *bg_bans_traffic(const struct bg_bans *bans);

static inline struct bg_catalog *bg_bans_catalog(const struct bg_bans *bans)
{
	return bg_writer_borrow_catalog(&bans->core->writer);
}

enum bg_entry_scope {
	BG_ENTRIES_LOCAL,
	/* About to be published: this host's allows do not speak for the others. */
	BG_ENTRIES_FOR_FLEET,
	/* Checked by its publisher. A ban is kept even while something here overrides it. */
	BG_ENTRIES_FROM_FLEET,
};

struct bg_entry_edit {
	enum bg_entry_kind kind;
	bool remove;
	/* Empty for the operator's own. */
	char owner[BG_LABEL_MAX + 17];
	/* On the steady clock, or BG_ENTRY_FOREVER. */
	int64_t until;
	/* Bans what is over-broad. In a removal without an owner, ends every owner's hold. */
	bool force;
	struct bg_lockout lockout;
	enum bg_entry_scope scope;
	/* If set, an `until` for each line. It must last until the edit is done. */
	const int64_t *ends;
};

/*
 * `result` is {"applied": N, "failed": N, "errors": [{"line", "key", "error"}], "notes": [TEXT]},
 * and is borrowed. Keys fail one by one; `rc` is for a failure of the whole, which changes nothing.
 */
typedef void bg_entries_done(int rc, const struct bg_error *err, json_t *result, void *context);

/*
 * Applies the edit to keys, one a line. `done` is called once they are on disk and in the kernel:
 * at once, unless the name parsers must be loaded first. Edits take effect in the order given.
 */
void bg_entries_submit(struct bg_bans *bans, const struct bg_entry_edit *edit, const char *lines,
		       size_t length, bg_entries_done *done, void *context);

/* The same, for every key that the edit's owner has. */
void bg_entries_remove_all(struct bg_bans *bans, const struct bg_entry_edit *edit,
			   bg_entries_done *done, void *context);
/* Only checks the keys. Those that pass go to `keys`, canonical, sorted and each ended by a NUL. */
int bg_entries_vet(struct bg_bans *bans, const struct bg_entry_edit *edit, struct bg_span lines,
		   struct bg_buffer *keys, json_t **result, struct bg_error *err);

static inline enum bg_overlay_flag bg_entry_flag(enum bg_entry_kind kind)
{
	return kind == BG_ENTRY_BAN ? BG_IS_BANNED : BG_IS_ALLOWED;
}

static inline struct bg_overlay *bg_entry_overlay(const struct bg_bans *bans,
						  enum bg_entry_kind kind)
{
	return bans->active
		->overlays[kind == BG_ENTRY_BAN ? BG_OVERLAY_BANS : BG_OVERLAY_EXEMPTIONS];
}

/* The overlay's form of a hold's end. */
uint64_t bg_entry_until(const struct bg_bans *bans, int64_t until);
/* Adds the hold to the overlay, where a later end wins. */
int bg_entry_enforce(struct bg_bans *bans, enum bg_entry_kind kind,
		     const struct bg_overlay_key *key, int64_t until, struct bg_error *err);
/* The overlay's key for a hold in the catalog. */
int bg_entry_parse(const struct bg_bans *bans, const struct bg_entry *entry,
		   struct bg_overlay_key *key, struct bg_error *err);
