/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/links.h"

#include <sys/param.h>

#include "base/log.h"

enum {
	RETRY_SECONDS_MAX = 60,
	/* By then no packet is still in a program that was replaced. */
	RETIREMENT_SECONDS = 2,
};

struct bg_link_counters bg_links_counters(const struct bg_attacher *attacher, uint16_t slot,
					  bool egress)
{
	struct bg_link_counters counters;

	bg_datapath_sum(attacher->active->ruleset.datapath, "bg_link_counts", 2 * slot + egress,
			&counters, sizeof(counters));
	return counters;
}

static void add_slot_counts(struct bg_gate_counts *total, const struct bg_attacher *attacher,
			    uint16_t slot, enum bg_family family)
{
	for (int egress = 0; egress < 2; egress++) {
		struct bg_gate_counts counts =
			bg_links_counters(attacher, slot, egress).gates[family];

		total->negatives += counts.negatives;
		total->false_positives += counts.false_positives;
		total->hits += counts.hits;
	}
}

struct bg_gate_counts bg_links_gate_counts(const struct bg_attacher *attacher,
					   enum bg_family family)
{
	struct bg_gate_counts total = attacher->retired_counts[family];

	add_slot_counts(&total, attacher, 0, family);
	bg_array_each(attachment, &attacher->attachments)
		if (attachment->slot && !attachment->covered_by)
			add_slot_counts(&total, attacher, attachment->slot, family);
	return total;
}

static struct bg_attachment *find(const struct bg_attacher *attacher, int ifindex)
{
	return bg_attachments_find(&attacher->attachments, ifindex);
}

/* An adopted link keeps its counters. 0 if there are none left. */
static uint16_t claim_slot(struct bg_attacher *attacher, int ifindex)
{
	struct bg_control *control = bg_active_control(attacher->active);
	const struct bg_link_entry *known = bg_link_table_find(control, ifindex);
	bool used[BG_LINK_SLOTS] = {true};
	uint16_t slot = 0;

	if (known && known->slot)
		return known->slot;
	for (size_t i = 0; i < BG_LINK_TABLE; i++)
		used[control->links[i].slot % BG_LINK_SLOTS] |= control->links[i].ifindex != 0;
	while (slot < BG_LINK_SLOTS && used[slot])
		slot++;
	if (slot == BG_LINK_SLOTS)
		return 0;
	for (int egress = 0; egress < 2; egress++)
		bg_datapath_clear(attacher->active->ruleset.datapath, "bg_link_counts",
				  2 * slot + egress, sizeof(struct bg_link_counters));
	return slot;
}

static void remove_hooks(const struct bg_attacher *attacher, const struct bg_link *link)
{
	struct bg_error err;

	if (bg_hooks_detach(attacher->core->instance, link->index, &err))
		bg_log("%s: %s", link->name, err.message);
}

/* For a link whose MTU, members or mode have changed. It may be NULL. */
static void ask_driver_again(struct bg_attachment *attachment)
{
	if (attachment && attachment->refusal[0]) {
		attachment->refusal[0] = '\0';
		attachment->stale = true;
	}
}

void bg_links_forget_refusals(struct bg_attacher *attacher, const char *pattern)
{
	bg_array_each(attachment, &attacher->attachments)
		if (bg_interface_matches(pattern, attachment->link.name))
			ask_driver_again(attachment);
}

static void retire_slot(struct bg_attacher *attacher, struct bg_attachment *attachment)
{
	struct bg_control *control = bg_active_control(attacher->active);
	const struct bg_link_entry *entry = bg_link_table_find(control, attachment->link.index);

	for (int family = 0; attachment->slot && !attachment->covered_by && family < BG_FAMILIES;
	     family++)
		add_slot_counts(&attacher->retired_counts[family], attacher, attachment->slot,
				family);
	attachment->slot = 0;
	if (entry)
		bg_link_table_set(control, (struct bg_link_entry){entry->ifindex, 0, entry->framing,
								  entry->flags});
}

static void release(struct bg_attacher *attacher, struct bg_attachment *attachment, bool exists)
{
	struct bg_link_entry *entry =
		bg_link_table_find(bg_active_control(attacher->active), attachment->link.index);

	if (exists)
		remove_hooks(attacher, &attachment->link);
	/* A card has only moved to another namespace, and may come back with its dispatcher. */
	else if (attachment->hooks.xdp.dispatched && attachment->link.kind[0])
		bg_dispatcher_forget(attachment->link.index, attachment->hooks.xdp.attached_id);
	ask_driver_again(find(attacher, attachment->covered_by));
	retire_slot(attacher, attachment);
	if (entry)
		bg_link_table_clear(entry);
	if (!attachment->covered_by)
		bg_log("%s: %s", attachment->link.name, exists ? "detached" : "the link is gone");
	memmove(attachment, attachment + 1,
		(&attacher->attachments.items[--attacher->attachments.count] - attachment) *
			sizeof(*attachment));
}

static void attach(struct bg_attacher *attacher, struct bg_attachment *attachment)
{
	const struct bg_link *link = &attachment->link;
	const struct bg_attachment before = *attachment,
				   *bond = find(attacher, attachment->covered_by);
	const struct bg_link_entry *known =
		bg_link_table_find(bg_active_control(attacher->active), link->index);
	uint8_t flags = known ? known->flags & ~BG_LINK_PORT : 0;

	attachment->stale = false;
	attachment->slot = bond ? bond->slot : attachment->slot ?: claim_slot(attacher, link->index);
	if (!bg_link_table_set(
		    bg_active_control(attacher->active),
		    (struct bg_link_entry){link->index, attachment->slot, link->framing, flags}))
		bg_copy_string(attachment->problem, "too many interfaces are attached");
	else if (bond)
		bg_hooks_yield(attacher->active->ruleset.datapath, attachment);
	else
		bg_hooks_attach(attacher->active->ruleset.datapath, attachment);
	attachment->retry_step =
		attachment->problem[0] ? MIN(2 * attachment->retry_step + 1, RETRY_SECONDS_MAX) : 0;
	attachment->retry_in = attachment->retry_step;
	if (strcmp(attachment->problem, before.problem) != 0 && attachment->problem[0])
		bg_log("%s: %s", link->name, attachment->problem);
	if (attachment->ingress && (!before.ingress || before.mode != attachment->mode))
		bg_log("%s: attached in %s mode (%s)", link->name, bg_mode_names[attachment->mode],
		       attachment->reason);
}

/* A bond's programs see its members' packets, so the members get none of their own. */
static int covering_bond(const struct bg_attacher *attacher, const bg_links *links,
			 const struct bg_link *link, enum bg_mode *mode)
{
	const struct bg_link *bond = link->bond ? bg_links_find(links, link->bond) : NULL;

	return bond && bg_interfaces_want(&attacher->interfaces, bond->name, mode) ? bond->index
										   : 0;
}

static bool needs_attaching(const struct bg_attacher *attacher,
			    const struct bg_attachment *attachment, const struct bg_link *now,
			    unsigned int kinds)
{
	const struct bg_link *was = &attachment->link;

	return attachment->stale || was->may_carry_tags != now->may_carry_tags ||
	       was->framing != now->framing || was->takes_gso != now->takes_gso ||
	       attachment->hooks.xdp.attached_id != now->xdp_id ||
	       (!attachment->covered_by &&
		!bg_hooks_are_intact(attacher->active->ruleset.datapath, attachment, kinds));
}

static void sync_link(struct bg_attacher *attacher, const bg_links *links,
		      const struct bg_link *link, unsigned int kinds)
{
	struct bg_attachment *attachment = find(attacher, link->index);
	enum bg_mode mode = BG_MODE_AUTO;
	int bond = covering_bond(attacher, links, link, &mode);
	struct bg_attachment fresh = {*link, mode, .covered_by = bond, .stale = true};

	if (!bond && !bg_interfaces_want(&attacher->interfaces, link->name, &fresh.wanted)) {
		if (attachment)
			release(attacher, attachment, true);
		return;
	}
	if (!attachment && !bg_array_push(&attacher->attachments, fresh))
		return;
	attachment = attachment ?: &attacher->attachments.items[attacher->attachments.count - 1];
	if (attachment->covered_by != bond) {
		ask_driver_again(find(attacher, attachment->covered_by));
		retire_slot(attacher, attachment);
		*attachment = fresh;
	}
	if (attachment->wanted != fresh.wanted || attachment->link.mtu != link->mtu)
		ask_driver_again(attachment);
	if (attachment->wanted != fresh.wanted)
		attachment->stale = attachment->is_asked_anew = true;
	attachment->stale = needs_attaching(attacher, attachment, link, kinds);
	attachment->link = *link;
	attachment->wanted = fresh.wanted;
	if (!attachment->stale)
		return;
	attach(attacher, attachment);
	ask_driver_again(find(attacher, bond));
}

static void release_idle_entry(const struct bg_attacher *attacher)
{
	bg_array_each(attachment, &attacher->attachments)
		if (attachment->hooks.xdp.mode && !attachment->hooks.xdp.dispatched)
			return;
	bg_xdp_entry_release(attacher->active->ruleset.datapath);
}

static void sync_links(struct bg_attacher *attacher, const bg_links *links, unsigned int kinds)
{
	for (size_t i = attacher->attachments.count; i--;)
		if (!bg_links_find(links, attacher->attachments.items[i].link.index))
			release(attacher, &attacher->attachments.items[i], false);
	for (int members = 0; members < 2; members++)
		bg_array_each(link, links)
			if (!!link->bond == members)
				sync_link(attacher, links, link, kinds);
	/* A bond can have XDP only once its members have given up theirs. */
	bg_array_each(attachment, &attacher->attachments)
		if (attachment->stale)
			attach(attacher, attachment);
	bg_ports_sync(&attacher->ports, attacher->active->ruleset.datapath, links,
		      &attacher->attachments);
	release_idle_entry(attacher);
}

void bg_links_sync(struct bg_attacher *attacher, unsigned int kinds)
{
	bg_autoarray bg_links links = {0};
	struct bg_error err;

	attacher->is_sync_overdue = bg_host_links(&links, &err);
	if (attacher->is_sync_overdue)
		bg_log("%s", err.message);
	else
		sync_links(attacher, &links, kinds);
}

void bg_links_mend(struct bg_attacher *attacher, unsigned int kinds)
{
	bg_array_each(attachment, &attacher->attachments)
		if (!attachment->covered_by &&
		    !bg_hooks_are_intact(attacher->active->ruleset.datapath, attachment, kinds))
			attach(attacher, attachment);
	if (attacher->attachments.count &&
	    bg_ports_are_stale(&attacher->ports, attacher->active->ruleset.datapath, kinds))
		bg_links_sync(attacher, 0);
}

int bg_links_check_current(const struct bg_attacher *attacher, struct bg_error *err)
{
	bg_array_each(attachment, &attacher->attachments)
		if (bg_attachment_is_outdated(attachment))
			return bg_fail(err, -EIO,
				       "the change is stored, but not yet in force on %s: %s",
				       attachment->link.name, attachment->problem);
	return 0;
}

static void installed(void *part)
{
	struct bg_attacher *attacher = part;

	if (attacher->attached_datapath == attacher->active->ruleset.datapath)
		return;
	attacher->attached_datapath = attacher->active->ruleset.datapath;
	attacher->free_images_in = RETIREMENT_SECONDS;
	bg_array_each(attachment, &attacher->attachments)
		attach(attacher, attachment);
	release_idle_entry(attacher);
	bg_links_mend(attacher, 0);
}

static bool is_in_use(const struct bg_attacher *attacher, int ifindex)
{
	return find(attacher, ifindex) || bg_ports_find(&attacher->ports, ifindex);
}

/* Takes off what an earlier daemon attached and nobody asks for now. */
static int start(struct bg_attacher *attacher, struct bg_error *err)
{
	struct bg_control *control = bg_active_control(attacher->active);
	bg_autoarray bg_links links = {0};
	int rc = bg_host_links(&links, err);

	if (rc)
		return rc;
	attacher->attached_datapath = attacher->active->ruleset.datapath;
	/* tcx programs follow a link into another namespace. As a port of no link, it is spared. */
	control->unknown_link_flags = BG_LINK_PORT;
	sync_links(attacher, &links, 0);
	bg_array_each(link, &links)
		if (!is_in_use(attacher, link->index))
			remove_hooks(attacher, link);
	for (struct bg_link_entry *entry = control->links; entry < control->links + BG_LINK_TABLE;
	     entry++)
		if (entry->ifindex && !is_in_use(attacher, entry->ifindex))
			bg_link_table_clear(entry);
	return 0;
}

static void reload(void *part)
{
	struct bg_attacher *attacher = part;

	bg_links_forget_refusals(attacher, "*");
	bg_links_sync(attacher, BG_CHECK_ALL);
}

static void tick(void *part)
{
	struct bg_attacher *attacher = part;

	if (attacher->is_sync_overdue)
		bg_links_sync(attacher, BG_CHECK_ALL);
	bg_array_each(attachment, &attacher->attachments)
		if (attachment->retry_in && !--attachment->retry_in)
			attach(attacher, attachment);
	bg_ports_tick(&attacher->ports);
	bg_links_mend(attacher, BG_CHECK_ALL & ~BG_CHECK_FILTERS);
	if (attacher->free_images_in && !bg_links_check_current(attacher, &(struct bg_error){0}) &&
	    bg_ports_are_current(&attacher->ports, attacher->active->ruleset.datapath) &&
	    !--attacher->free_images_in)
		bg_datapath_free_older_images(attacher->active->ruleset.datapath);
}

void bg_links_remember(struct bg_attacher *attacher, json_t *remembered)
{
	json_decref(attacher->interfaces.remembered);
	attacher->interfaces.remembered = remembered;
	bg_record_set(&attacher->core->records, "daemon", BG_INTERFACES_RECORD,
		      json_incref(remembered));
}

int bg_attacher_new(struct bg_attacher **made, struct bg_core *core, struct bg_active *active,
		    const bg_strings *patterns, enum bg_mode default_mode, struct bg_error *err)
{
	static const struct bg_module module = {
		.reload = reload, .installed = installed, .tick = tick};
	struct bg_attacher *attacher = *made = bg_part_new(core, &module, sizeof(*attacher));
	json_t *stored = bg_record(&core->records, "daemon", BG_INTERFACES_RECORD);
	bg_autojson json_t *remembered = stored ? json_copy(stored) : json_object();
	int rc = bg_record_check(&core->records, "daemon", BG_INTERFACES_RECORD, err);

	if (rc)
		return rc;
	if (!attacher || !remembered)
		return bg_fail_memory(err);
	*attacher = (struct bg_attacher){
		.core = core,
		.active = active,
		.interfaces = {.config = &core->config, .default_mode = default_mode},
		.free_images_in = RETIREMENT_SECONDS};
	bg_array_each(pattern, patterns)
		json_object_set_new(remembered, *pattern, json_string(bg_mode_names[default_mode]));
	bg_links_remember(attacher, bg_move(&remembered));
	return start(attacher, err);
}
