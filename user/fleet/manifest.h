/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * user/fleet is what the nodes of a fleet send each other, and the NATS buckets that carry it. It
 * knows no daemon. Only the broker has state, and any thread may call the rest.
 *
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
	BG_WRITERS_MAX = 8,
	BG_LINEAGES_MAX = 4,
	BG_WRITER_SIZE = 9,
	BG_MANIFEST_BYTES_MAX = 32 << 10,
	BG_CHUNK_MIN = 1 << 10,
	BG_CHUNK_MAX = 512 << 10,
};

#define BG_BLOB_MAX (4LL << 30)

/* Bytes stored as compressed chunks. One of size 0 is not stored. */
struct bg_blob {
	/* The serial of the part that it was stored for, and a random name. See blobs.h. */
	uint64_t serial;
	char name[17];
	struct bg_digest digest;
	/* Of the whole and of each chunk but the last, before compression. */
	uint64_t size, chunk_size;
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
	/* The result of the first `folded` bytes that were ever written. */
	struct bg_blob base;
	uint64_t folded;
	struct bg_blob pages[BG_PAGES_MAX];
	size_t page_count;
	char tail[BG_TAIL_MAX + 1];
	/* Over every edit so far. */
	struct bg_digest chain;
};

/* A writer is one run of a publisher. This is the last revision that it wrote. */
struct bg_last_write {
	char writer[BG_WRITER_SIZE];
	uint64_t revision, journal_end;
};

/* What a manifest was built on. See ancestry.h. The first release writes none. */
struct bg_ancestry {
	/* Newest first, so the first is the manifest's own. */
	struct bg_last_write writes[BG_WRITERS_MAX];
	size_t write_count;
	/* The writer of a revision up to this one may be missing. */
	uint64_t horizon;
	/* Those that a repair has merged into the manifest's own. */
	char lineages[BG_LINEAGES_MAX][17];
	size_t lineage_count;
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
	struct bg_ancestry ancestry;
};

json_t *bg_blob_json(const struct bg_blob *blob);
bool bg_blob_from_json(struct bg_blob *blob, const json_t *value);

json_t *bg_manifest_json(const struct bg_manifest *manifest);
int bg_manifest_from_json(struct bg_manifest *manifest, const json_t *value, struct bg_error *err);
/* The ancestry does not count, because the first release stores a manifest without it. */
bool bg_manifest_equals(const struct bg_manifest *a, const struct bg_manifest *b);

int bg_manifest_seal(struct bg_buffer *out, const struct bg_manifest *manifest,
		     const struct bg_signing_key *key, struct bg_error *err);
/* Accepts only a manifest of this fleet that a trusted key has signed. */
int bg_manifest_open(struct bg_manifest *manifest, struct bg_span envelope, const char *fleet,
		     const bg_trusted_keys *trusted, struct bg_error *err);

/*
 * Whether any node could accept it: a manifest of this fleet, or one of a later release, with a
 * correct signature by any key. `manifest` is zero if this release cannot read it.
 */
bool bg_manifest_is_well_formed(struct bg_manifest *manifest, struct bg_span envelope,
				const char *fleet);

/* How many bytes have ever been written to the journal. */
uint64_t bg_journal_end(const struct bg_manifest_entries *entries);

/* 16 random hex digits. */
void bg_random_name(char name[17]);
