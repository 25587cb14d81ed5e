/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/lockout.h"

#include "base/clock.h"
#include "daemon/enforce/lookup.h"
#include "datapath/tables/address_lookup.h"
#include "datapath/tables/overlay_lookup.h"

static bg_verdict_pair outcome_for_client(const struct bg_lockout *lockout,
					  const struct bg_image *image, uint32_t marks)
{
	bg_verdict_pair listed = bg_find_address(image, bg_family_of(lockout->client.family),
						 bg_address_of(lockout->client.address), NULL);

	return bg_verdict_pair_enforced(listed, bg_flags_verdict(marks));
}

static enum bg_cut cut_of(bg_verdict_pair outcome)
{
	if (bg_verdict_action(bg_verdict_pair_from(outcome)) != BG_DROP)
		return BG_CUT_NOTHING;
	return bg_verdict_action(bg_verdict_pair_to(outcome)) == BG_DROP ? BG_CUT_EVERYTHING
									 : BG_CUT_NEW_CONNECTIONS;
}

void bg_lockout_prepare(struct bg_lockout *lockout, const struct bg_active *active)
{
	struct bg_address address = bg_address_of(lockout->client.address);

	if (!lockout->guarding)
		return;
	lockout->marks =
		bg_overlay_flags(bg_active_control(active)->hints,
				 bg_overlay_lines(active->overlays[BG_OVERLAY_BANS]),
				 bg_overlay_lines(active->overlays[BG_OVERLAY_EXEMPTIONS]),
				 bg_family_of(lockout->client.family), &address, true, NULL);
	lockout->cut = cut_of(
		outcome_for_client(lockout, bg_ruleset_image(&active->ruleset), lockout->marks));
}

/* A list that only stops new connections from the client locks it out all the same. */
static int refuse_cut(const struct bg_lockout *lockout, const struct bg_image *image,
		      uint32_t marks, const struct bg_version *version, struct bg_error *err)
{
	struct bg_range address = {lockout->client.address, lockout->client.address};
	bg_verdict_pair outcome = lockout->guarding ? outcome_for_client(lockout, image, marks) : 0;
	char text[BG_RULE_TEXT_MAX];
	bg_verdict cause =
		lockout->cut ? bg_verdict_pair_to(outcome) : bg_verdict_pair_from(outcome);

	if (cut_of(outcome) <= lockout->cut)
		return 0;
	bg_rule_format(&(struct bg_rule){.kind = lockout->client.family, .range = address}, text);
	return bg_fail(
		err, -EPERM,
		"that would cut off your SSH connection from %.50s (by %s): run 'bloomgate allow %.50s' first, or use --force",
		text, bg_list_name(version, bg_verdict_list(cause)), text);
}

int bg_lockout_check_image(const struct bg_lockout *lockout, const struct bg_image *image,
			   const struct bg_version *version, struct bg_error *err)
{
	return refuse_cut(lockout, image, lockout->marks, version, err);
}

/* The narrowest allow is the one that is guarded, so one edit cannot end them all. */
static bool has_narrower_allow(const struct bg_lockout *lockout, const struct bg_active *active,
			       const struct bg_rule *key)
{
	for (int length = bg_range_prefix_length(key->kind, key->range) + 1;
	     length <= (int)bg_family_bits(bg_family_of(key->kind)); length++) {
		struct bg_overlay_key narrower = bg_prefix_key(
			key->kind, bg_prefix_range(key->kind, lockout->client.address, length));

		if (bg_overlay_until(active->overlays[BG_OVERLAY_EXEMPTIONS], &narrower,
				     BG_IS_ALLOWED) > (uint64_t)bg_boot_ms())
			return true;
	}
	return false;
}

int bg_lockout_check_key(const struct bg_lockout *lockout, const struct bg_active *active,
			 const struct bg_rule *key, bool is_ban, struct bg_error *err)
{
	uint32_t marks = is_ban ? lockout->marks | BG_IS_BANNED : lockout->marks & ~BG_IS_ALLOWED;
	bg_u128 client = lockout->client.address;

	if (!lockout->guarding || key->kind != lockout->client.family ||
	    !bg_range_covers(key->range, (struct bg_range){client, client}) ||
	    (!is_ban && has_narrower_allow(lockout, active, key)))
		return 0;
	return refuse_cut(lockout, bg_ruleset_image(&active->ruleset), marks,
			  &active->ruleset.version, err);
}

int bg_lockout_check_attach(struct bg_lockout *lockout, const struct bg_active *active,
			    struct bg_error *err)
{
	bg_lockout_prepare(lockout, active);
	lockout->cut = BG_CUT_NOTHING;
	return refuse_cut(lockout, bg_ruleset_image(&active->ruleset), lockout->marks,
			  &active->ruleset.version, err);
}
