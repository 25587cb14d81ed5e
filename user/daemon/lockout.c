/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/lockout.h"

#include "daemon/verdict.h"
#include "datapath/address_lookup.h"
#include "datapath/overlay_lookup.h"

int bg_lockout_from_request(struct bg_lockout *lockout, const struct bg_request *request,
			    struct bg_error *err)
{
	const char *client = bg_option_string(request, "ssh");
	bool force = false;
	struct bg_rule rule;
	int rc = bg_option_switch(request, "force", &force, err);

	*lockout = (struct bg_lockout){0};
	if (rc || force || !client)
		return rc;
	if (bg_rule_parse(&rule, client, strcspn(client, "%"), err) || !bg_rule_is_address(&rule))
		return bg_fail(err, -EINVAL, "ssh: '%s' is not an address",
			       bg_quote_string(client).text);
	*lockout = (struct bg_lockout){true, {rule.kind, rule.range.first}};
	return 0;
}

/* A list that only stops new connections from the client locks it out all the same. */
static bg_ruling ruling_on_client(const struct bg_lockout *lockout, const struct bg_image *image,
				  uint32_t marks)
{
	bg_outcome listed = bg_find_address(image, bg_family_of(lockout->client.family),
					    bg_address_of(lockout->client.address), NULL);

	return bg_outcome_from(bg_outcome_enforced(listed, bg_marks_ruling(marks)));
}

void bg_lockout_prepare(struct bg_lockout *lockout, const struct bg_daemon *daemon)
{
	struct bg_address address = bg_address_of(lockout->client.address);

	if (!lockout->guarding)
		return;
	lockout->marks =
		bg_overlay_marks(bg_daemon_control(daemon)->hints,
				 bg_overlay_lines(daemon->overlays[BG_OVERLAY_BANS]),
				 bg_overlay_lines(daemon->overlays[BG_OVERLAY_EXEMPTIONS]),
				 bg_family_of(lockout->client.family), &address, true, NULL);
	lockout->is_cut = bg_ruling_action(ruling_on_client(lockout, bg_live_image(&daemon->live),
							    lockout->marks)) == BG_DROP;
}

static int refuse_drop(const struct bg_lockout *lockout, bg_ruling ruling,
		       const struct bg_version *version, struct bg_error *err)
{
	struct bg_range address = {lockout->client.address, lockout->client.address};
	char text[BG_RULE_TEXT_MAX];

	if (!lockout->guarding || bg_ruling_action(ruling) != BG_DROP)
		return 0;
	bg_rule_format(&(struct bg_rule){.kind = lockout->client.family, .range = address}, text);
	return bg_fail(
		err, -EPERM,
		"that would cut off your SSH connection from %.50s (by %s): run 'bloomgate allow %.50s' first, or use --force",
		text, bg_list_name(version, bg_ruling_list(ruling)), text);
}

int bg_lockout_check_image(const struct bg_lockout *lockout, const struct bg_image *image,
			   const struct bg_version *version, struct bg_error *err)
{
	return lockout->is_cut
		       ? 0
		       : refuse_drop(lockout, ruling_on_client(lockout, image, lockout->marks),
				     version, err);
}

int bg_lockout_check_key(const struct bg_lockout *lockout, const struct bg_daemon *daemon,
			 const struct bg_rule *key, bool is_ban, struct bg_error *err)
{
	uint32_t marks = is_ban ? lockout->marks | BG_MARK_BAN : lockout->marks & ~BG_MARK_ALLOW;
	bg_u128 client = lockout->client.address;

	if (!lockout->guarding || lockout->is_cut || key->kind != lockout->client.family ||
	    !bg_range_covers(key->range, (struct bg_range){client, client}))
		return 0;
	return refuse_drop(lockout, ruling_on_client(lockout, bg_live_image(&daemon->live), marks),
			   &daemon->live.version, err);
}

int bg_lockout_check_attach(struct bg_lockout *lockout, const struct bg_daemon *daemon,
			    struct bg_error *err)
{
	bg_lockout_prepare(lockout, daemon);
	return refuse_drop(lockout,
			   ruling_on_client(lockout, bg_live_image(&daemon->live), lockout->marks),
			   &daemon->live.version, err);
}
