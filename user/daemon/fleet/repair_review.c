/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What a repair tells the operator, and whether it may go ahead without one. */

#include <inttypes.h>

#include "daemon/fleet/repair.h"

void bg_mention(struct bg_mentions *mentions, const char *kind, const char *name)
{
	size_t used = strlen(mentions->text), room = sizeof(mentions->text) - used;
	size_t length =
		snprintf(mentions->text + used, room, "%s%s '%.64s'", used ? ", " : "", kind, name);

	mentions->count++;
	if (length < room)
		mentions->named++;
	else
		mentions->text[used] = '\0';
}

static void add_mentions(struct bg_error *text, const char *before,
			 const struct bg_mentions *mentions, const char *after)
{
	struct bg_error start = *text;
	char rest[40] = "";

	if (mentions->count > mentions->named)
		snprintf(rest, sizeof(rest), " and %zu more", mentions->count - mentions->named);
	if (mentions->count)
		bg_error_set(text, "%s; %s %s%s%s", start.message, before, mentions->text, rest,
			     after);
}

static void add_findings(struct bg_error *text, const struct bg_merge_findings *findings)
{
	add_mentions(text, "it brings back", &findings->only_own, ", which the store lacks");
	add_mentions(text, "it brings back", &findings->only_rival, ", which this host lacks");
	add_mentions(text, "it lifts", &findings->lifted, "");
	add_mentions(text, "both changed", &findings->conflicts, ", and the store's side wins");
}

int bg_repair_review(struct bg_repair *repair, struct bg_error *err)
{
	struct bg_error *note = &repair->publishing.note;

	note->message[0] = '\0';
	if (repair->findings.doubt && repair->mode == BG_REPAIR_IF_NEEDED) {
		bg_error_set(err, "%s, so only 'bloomgate fleet repair' on this host merges",
			     repair->findings.doubt);
		add_findings(err, &repair->findings);
		return -EPERM;
	}
	if (repair->rival) {
		bg_error_set(note,
			     "merged revision %" PRIu64 " with what host '%s' published without it",
			     repair->own->revision, repair->rival->publisher);
		add_findings(note, &repair->findings);
	} else if (repair->mode == BG_REPAIR_FORCED && repair->publishing.base->has_foreign) {
		bg_error_set(note, "this replaced a revision that was refused");
	} else if (repair->mode == BG_REPAIR_IF_NEEDED) {
		bg_error_set(note, "put back revision %" PRIu64 ", which the store had lost",
			     repair->own->revision);
	}
	return 0;
}
