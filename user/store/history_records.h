/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * How the catalog's records hold the versions. A version stores only the lists that it changed, so
 * each list has a history of its own, which can reach back further than the versions do.
 */

/* By number: {"created_at", "summary", "lists": how many, "rules": how many}. */
#define BG_VERSION_RECORDS "versions"

/*
 * By list: {"since": the first version that it speaks for, "operator": the last version in which
 * an operator changed the list, "states": [STATE, oldest first]}.
 * A STATE is {"version": where it began} for a list that does not exist. Otherwise it also has
 * "id", "digest", "options", "origin", "rules" and "changed_at".
 */
#define BG_HISTORY_RECORDS "history"
