/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* For a list whose file is damaged, the newest rules that can still be read are better than none.
 */

#include "daemon/core/records.h"
#include "store/version.h"

struct bg_fallback {
	char name[BG_LIST_NAME_SIZE];
	uint64_t version;
	struct bg_digest digest;
};

typedef bg_array(struct bg_fallback) bg_fallbacks;

/* On the loop: the earlier rules of each list that is not whole, newest first. */
bool bg_fallbacks_find(bg_fallbacks *fallbacks, const struct bg_records *records,
		       const struct bg_version *version);
/* On any thread: opens every list, or else its fallback. A list may be left without a segment. */
void bg_version_open_what_remains(struct bg_version *version, const bg_fallbacks *fallbacks);
/* At start: the newest version, opened in that way. */
int bg_version_restore(struct bg_version *version, const struct bg_records *records,
		       struct bg_error *err);
