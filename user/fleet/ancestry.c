/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "fleet/ancestry.h"

#include <sys/param.h>

static const struct bg_last_write *find_write(const struct bg_ancestry *ancestry,
					      const char *writer)
{
	for (size_t i = 0; i < ancestry->write_count; i++)
		if (!strcmp(ancestry->writes[i].writer, writer))
			return &ancestry->writes[i];
	return NULL;
}

bool bg_manifest_continues(const struct bg_manifest *manifest, const char *lineage)
{
	for (size_t i = 0; i < manifest->ancestry.lineage_count; i++)
		if (!strcmp(manifest->ancestry.lineages[i], lineage))
			return true;
	return !strcmp(manifest->lineage, lineage);
}

bool bg_manifest_includes(const struct bg_manifest *later, const struct bg_manifest *earlier)
{
	const struct bg_last_write *last;

	if (!earlier->revision)
		return true;
	if (later->revision <= earlier->revision)
		return later->revision == earlier->revision && bg_manifest_equals(later, earlier);
	if (!bg_manifest_continues(later, earlier->lineage))
		return false;
	if (!earlier->ancestry.write_count)
		return true;
	last = find_write(&later->ancestry, earlier->ancestry.writes[0].writer);
	return earlier->revision <= (last ? last->revision : later->ancestry.horizon);
}

/* A writer goes on in one branch only, so the other branch has its last common revision. */
struct bg_last_write bg_manifest_fork(const struct bg_manifest *a, const struct bg_manifest *b)
{
	struct bg_last_write fork = {0};

	for (size_t i = 0; !strcmp(a->lineage, b->lineage) && i < a->ancestry.write_count; i++) {
		const struct bg_last_write *last = &a->ancestry.writes[i];
		const struct bg_last_write *other = find_write(&b->ancestry, last->writer);

		if (other && MIN(last->revision, other->revision) > fork.revision)
			fork = last->revision < other->revision ? *last : *other;
	}
	return fork;
}

static int newest_first(const void *first, const void *second)
{
	const struct bg_last_write *a = first, *b = second;

	return (a->revision < b->revision) - (a->revision > b->revision);
}

static void put_write(struct bg_ancestry *ancestry, struct bg_last_write last)
{
	const struct bg_last_write *known = find_write(ancestry, last.writer);
	size_t place = known ? (size_t)(known - ancestry->writes) : ancestry->write_count;

	if (place == BG_WRITERS_MAX) {
		place--;
		ancestry->horizon = MAX(ancestry->horizon,
					MIN(ancestry->writes[place].revision, last.revision));
	} else if (!known) {
		ancestry->writes[ancestry->write_count++].revision = 0;
	}
	if (last.revision > ancestry->writes[place].revision)
		ancestry->writes[place] = last;
	qsort(ancestry->writes, ancestry->write_count, sizeof(last), newest_first);
}

void bg_ancestry_add(struct bg_manifest *manifest, const char *writer)
{
	struct bg_last_write last = {.revision = manifest->revision,
				     .journal_end = bg_journal_end(&manifest->entries)};

	bg_copy_string(last.writer, writer);
	put_write(&manifest->ancestry, last);
}

static void put_lineage(struct bg_manifest *manifest, const char *lineage)
{
	struct bg_ancestry *ancestry = &manifest->ancestry;

	if (!*lineage || bg_manifest_continues(manifest, lineage))
		return;
	memmove(ancestry->lineages + 1, ancestry->lineages,
		(BG_LINEAGES_MAX - 1) * sizeof(*ancestry->lineages));
	bg_copy_string(ancestry->lineages[0], lineage);
	ancestry->lineage_count = MIN(ancestry->lineage_count + 1, BG_LINEAGES_MAX);
}

void bg_ancestry_merge(struct bg_manifest *manifest, const struct bg_manifest *other)
{
	const struct bg_ancestry *theirs = &other->ancestry;

	for (size_t i = theirs->lineage_count; i--;)
		put_lineage(manifest, theirs->lineages[i]);
	put_lineage(manifest, other->lineage);
	for (size_t i = 0; i < theirs->write_count; i++)
		put_write(&manifest->ancestry, theirs->writes[i]);
	manifest->ancestry.horizon = MAX(manifest->ancestry.horizon, theirs->horizon);
}

void bg_ancestry_supersede(struct bg_manifest *manifest)
{
	manifest->ancestry.write_count = 0;
	manifest->ancestry.horizon = manifest->revision - 1;
}
