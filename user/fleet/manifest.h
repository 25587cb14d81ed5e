/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * The manifest is the one signed value of a fleet. It names everything else by digest, so replacing
 * it publishes a whole state at once, and a host that has missed any number of manifests needs only
 * the newest.
 */

#include "fleet/keys.h"
#include "store/version.h"

enum {
	BG_FLEET_FORMAT = 1,
	BG_TAIL_MAX = 768,
	BG_PAGES_MAX = 64,
	BG_MANIFEST_BYTES_MAX = 32 << 10,
	BG_PIECE_MIN = 1 << 10,
	BG_PIECE_MAX = 512 << 10,
};

#define BG_BLOB_MAX (4LL << 30)

/* Bytes stored as compressed pieces. One of size 0 is not stored. */
struct bg_blob {
	/* The serial of the part that it was stored for, and a random name. See blobs.h. */
	uint64_t serial;
	char name[17];
	struct bg_digest digest;
	/* Of the whole and of each piece but the last, before compression. */
	uint64_t size, piece_size;
};

struct bg_manifest_lists {
	uint64_t serial;
	/* A struct bg_fleet_index. */
	struct bg_blob index;
};

/* The journal of bans and allows (journal.h) is the base, the pages and the tail, in that order. */
struct bg_manifest_entries {
	/* Counts the changes of base and pages. */
	uint64_t serial;
	/* The outcome of the first `folded` bytes that were ever written. */
	struct bg_blob base;
	uint64_t folded;
	struct bg_blob pages[BG_PAGES_MAX];
	size_t page_count;
	char tail[BG_TAIL_MAX + 1];
	/* Over every edit so far. */
	struct bg_digest chain;
};

/* Zero is a fleet to which nothing has been published. */
struct bg_manifest {
	char fleet[BG_LABEL_MAX + 1], publisher[BG_LABEL_MAX + 1];
	/* Drawn for revision 1, so that a fresh start in an emptied store replaces nothing. */
	char lineage[17];
	uint64_t revision;
	/* In milliseconds since 1970. */
	int64_t time;
	struct bg_manifest_lists lists;
	struct bg_manifest_entries entries;
};

json_t *bg_manifest_json(const struct bg_manifest *manifest);
int bg_manifest_from_json(struct bg_manifest *manifest, const json_t *value, struct bg_error *err);
bool bg_manifest_equals(const struct bg_manifest *a, const struct bg_manifest *b);

int bg_manifest_seal(struct bg_buffer *out, const struct bg_manifest *manifest,
		     const struct bg_signing_key *key, struct bg_error *err);
/* Accepts only a manifest of this fleet that a trusted key has signed. */
int bg_manifest_open(struct bg_manifest *manifest, struct bg_span envelope, const char *fleet,
		     const bg_trusted_keys *trusted, struct bg_error *err);

/* How many bytes have ever been written to the journal. */
uint64_t bg_journal_end(const struct bg_manifest_entries *entries);

/* 16 random hex digits. */
void bg_random_name(char name[17]);

struct bg_fleet_list {
	char name[BG_LABEL_MAX + 1];
	struct bg_list_options options;
	struct bg_blob segment;
};

typedef bg_array(struct bg_fleet_list) bg_fleet_index;

int bg_fleet_index_write(struct bg_buffer *out, const bg_fleet_index *index, struct bg_error *err);
/* Appends to `index`. */
int bg_fleet_index_read(bg_fleet_index *index, struct bg_span text, struct bg_error *err);
struct bg_fleet_list *bg_fleet_index_find(const bg_fleet_index *index, const char *name);
void bg_fleet_index_remove(bg_fleet_index *index, struct bg_fleet_list *list);
/* The same rules and options. Either may be NULL. */
bool bg_fleet_list_equals(const struct bg_fleet_list *a, const struct bg_fleet_list *b);
