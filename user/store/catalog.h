/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The durable state, in SQLite. A write has reached the disk when its transaction ends. */

#include "base/json.h"
#include "store/version.h"

struct bg_catalog;

/* -EBADMSG means damage and nothing else. A missing catalog is -ENOENT, unless `may_create`. */
int bg_catalog_open(struct bg_catalog **catalog, const char *path, bool may_create,
		    struct bg_error *err);
/* A catalog that could not be written was opened for reading. This reopens it, or says why not. */
int bg_catalog_make_writable(struct bg_catalog *catalog, struct bg_error *err);
void bg_catalog_close(struct bg_catalog *catalog);

/* Outside a transaction, each call is one of its own. */
int bg_catalog_begin(struct bg_catalog *catalog, struct bg_error *err);
/* Commits if `rc` is 0, and otherwise rolls back. Returns the outcome. */
int bg_catalog_end(struct bg_catalog *catalog, int rc, struct bg_error *err);

/* Records: small JSON values by section and key, for state that is not versioned. */

/* A NULL value deletes. */
int bg_catalog_put(struct bg_catalog *catalog, const char *section, const char *key,
		   const json_t *value, struct bg_error *err);
/* An object of all the section's records. */
int bg_catalog_section(struct bg_catalog *catalog, const char *section, json_t **records,
		       struct bg_error *err);
/* `*value` is NULL if there is no such record. */
int bg_catalog_get(struct bg_catalog *catalog, const char *section, const char *key, json_t **value,
		   struct bg_error *err);

/* Versions. Number 0 is the empty one that everything starts from, and is not stored. */

int bg_catalog_add_version(struct bg_catalog *catalog, const struct bg_version *version,
			   struct bg_error *err);
int bg_catalog_load_version(struct bg_catalog *catalog, uint64_t number, struct bg_version *version,
			    struct bg_error *err);

typedef bg_array(uint64_t) bg_version_numbers;

/* Newest first. */
int bg_catalog_version_numbers(struct bg_catalog *catalog, bg_version_numbers *numbers,
			       struct bg_error *err);
int bg_catalog_forget_version(struct bg_catalog *catalog, uint64_t number, struct bg_error *err);
/* An object whose keys are the digests that any version uses. */
int bg_catalog_digests(struct bg_catalog *catalog, json_t **digests, struct bg_error *err);

/* Holds: an owner's ban or allow of a key. Times are on the daemon's steady clock. */

enum bg_entry_kind { BG_ENTRY_BAN, BG_ENTRY_ALLOW };

#define BG_ENTRY_FOREVER INT64_MAX

/* The fleet's holds belong to this owner, or to "fleet:NAME". */
#define BG_FLEET_OWNER "fleet"

static inline bool bg_owner_is_fleet(const char *owner)
{
	return !strcmp(owner, BG_FLEET_OWNER) ||
	       !strncmp(owner, BG_FLEET_OWNER ":", strlen(BG_FLEET_OWNER ":"));
}

struct bg_entry {
	enum bg_entry_kind kind;
	const char *key, *owner;
	int64_t until;
};

/* Returns 0 to go on, and anything else to stop with that result. */
typedef int bg_entry_visitor(const struct bg_entry *hold, void *context, struct bg_error *err);

/* A hold that exists can only be extended. */
int bg_catalog_add_entry(struct bg_catalog *catalog, const struct bg_entry *hold,
			 struct bg_error *err);
/* A NULL owner means all but the fleet's. Returns how many were removed. */
int bg_catalog_remove_entry(struct bg_catalog *catalog, const struct bg_entry *hold,
			    struct bg_error *err);
/* The holds on the key of `of`. */
int bg_catalog_entries_on(struct bg_catalog *catalog, const struct bg_entry *of,
			  bg_entry_visitor *visit, void *context, struct bg_error *err);
/* Up to `limit` holds that sort after `after`, by kind, key and owner. NULL starts at the first. */
int bg_catalog_entries_after(struct bg_catalog *catalog, const struct bg_entry *after,
			     int64_t limit, bg_entry_visitor *visit, void *context,
			     struct bg_error *err);
/* Removes up to `limit` holds that have ended by `now`, and visits them. */
int bg_catalog_expire_entries(struct bg_catalog *catalog, int64_t now, int64_t limit,
			      bg_entry_visitor *visit, void *context, struct bg_error *err);
