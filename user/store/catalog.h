/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The durable state, in SQLite. A write has reached the disk when its transaction ends. */

#include "base/json.h"
#include "model/entry.h"

struct bg_catalog;

/* -EBADMSG means damage and nothing else. A missing catalog is -ENOENT, unless `may_create`. */
int bg_catalog_open(struct bg_catalog **catalog, const char *path, bool may_create,
		    struct bg_error *err);
/* A catalog that could not be written was opened for reading. This reopens it, or says why not. */
int bg_catalog_make_writable(struct bg_catalog *catalog, struct bg_error *err);
void bg_catalog_close(struct bg_catalog *catalog);

/* The first transaction on a catalog of an earlier format migrates it. */
int bg_catalog_begin(struct bg_catalog *catalog, struct bg_error *err);
/* Commits if `rc` is 0, and otherwise rolls back. Returns the outcome. */
int bg_catalog_end(struct bg_catalog *catalog, int rc, struct bg_error *err);

/*
 * Records are small JSON values. Many of them are an object of sections, each an object by key.
 * store/history_records.h describes those of the versions.
 */

/* All of them. One that cannot be read is a JSON null. */
int bg_catalog_read_records(struct bg_catalog *catalog, json_t **records, struct bg_error *err);
/* Within a transaction. A JSON null deletes. */
int bg_catalog_write_records(struct bg_catalog *catalog, const json_t *records,
			     struct bg_error *err);
/* Puts `value`, which it takes over, among `records`. False if either is NULL or memory runs out.
 */
bool bg_records_insert(json_t *records, const char *section, const char *key, json_t *value);

/* Entries. Their table is named `holds`. */

/* Returns 0 to go on, and anything else to stop with that result. */
typedef int bg_entry_visitor(const struct bg_entry *entry, void *context, struct bg_error *err);

/* An entry that exists can only be extended. */
int bg_catalog_add_entry(struct bg_catalog *catalog, const struct bg_entry *entry,
			 struct bg_error *err);
/* A NULL owner means all but the fleet's. Returns how many were removed. */
int bg_catalog_remove_entry(struct bg_catalog *catalog, const struct bg_entry *entry,
			    struct bg_error *err);
/* The entries on the key of `of`. */
int bg_catalog_entries_on(struct bg_catalog *catalog, const struct bg_entry *of,
			  bg_entry_visitor *visit, void *context, struct bg_error *err);
/* Up to `limit` entries that sort after `after`, by kind, key and owner. NULL starts at the first.
 */
int bg_catalog_entries_after(struct bg_catalog *catalog, const struct bg_entry *after,
			     int64_t limit, bg_entry_visitor *visit, void *context,
			     struct bg_error *err);
/* Removes up to `limit` entries that have ended by `now`, and visits them. */
int bg_catalog_expire_entries(struct bg_catalog *catalog, int64_t now, int64_t limit,
			      bg_entry_visitor *visit, void *context, struct bg_error *err);
