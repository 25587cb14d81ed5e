/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * Whether one manifest was built on another. A store can lose acknowledged revisions in a power
 * cut, and a publisher that never saw them then uses their numbers again. So a higher revision
 * proves nothing, and each manifest carries a version vector: the last revision of each of its
 * latest writers. Where the vector has no answer, the higher revision counts as the descendant.
 */

#include "fleet/manifest.h"

/* Whether `later` is `earlier`, or has every change that `earlier` has. */
bool bg_manifest_includes(const struct bg_manifest *later, const struct bg_manifest *earlier);
/* Whether the manifest is of that lineage, or has been merged with it. */
bool bg_manifest_continues(const struct bg_manifest *manifest, const char *lineage);
/* The last revision that both were built on. It is zero if there is none, or if none is known. */
struct bg_last_write bg_manifest_fork(const struct bg_manifest *a, const struct bg_manifest *b);

/* Notes that `writer` has written the manifest, whose revision and journal are final. */
void bg_ancestry_add(struct bg_manifest *manifest, const char *writer);
/* Makes the manifest include `other`, once it has a higher revision. */
void bg_ancestry_merge(struct bg_manifest *manifest, const struct bg_manifest *other);
/* Makes the manifest include every lower revision of its lineages, whoever wrote it. */
void bg_ancestry_supersede(struct bg_manifest *manifest);
