/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/links.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "base/log.h"
#include "daemon/enforce/interfaces.h"
#include "daemon/enforce/ports.h"

enum {
	RETRY_SECONDS_MAX = 60,
	/* By then no packet is still in a program that was replaced. */
	RETIREMENT_SECONDS = 2,
};

static bg_attachments attachments;
static struct bg_gate_counts retired_counts[BG_FAMILIES];
static const struct bg_datapath *attached_datapath;
static bool is_sync_overdue;
static int free_images_in = RETIREMENT_SECONDS;

const bg_attachments *bg_links_attachments(void)
{
	return &attachments;
}

struct bg_link_counters bg_links_counters(const struct bg_daemon *daemon, uint16_t slot,
					  bool egress)
{
	struct bg_link_counters counters;

	bg_datapath_sum(daemon->live.datapath, "bg_link_counts", 2 * slot + egress, &counters,
			sizeof(counters));
	return counters;
}

static void add_slot_counts(struct bg_gate_counts *total, const struct bg_daemon *daemon,
			    uint16_t slot, enum bg_family family)
{
	for (int egress = 0; egress < 2; egress++) {
		struct bg_gate_counts counts =
			bg_links_counters(daemon, slot, egress).gates[family];

		total->negatives += counts.negatives;
		total->false_positives += counts.false_positives;
		total->hits += counts.hits;
	}
}

struct bg_gate_counts bg_links_gate_counts(const struct bg_daemon *daemon, enum bg_family family)
{
	struct bg_gate_counts total = retired_counts[family];

	add_slot_counts(&total, daemon, 0, family);
	bg_array_each(attachment, &attachments)
		if (attachment->slot && !attachment->covered_by)
			add_slot_counts(&total, daemon, attachment->slot, family);
	return total;
}

struct bg_attachment *bg_attachments_find(const bg_attachments *among, int ifindex)
{
	bg_array_each(attachment, among)
		if (attachment->link.index == ifindex)
			return attachment;
	return NULL;
}

static struct bg_attachment *find(int ifindex)
{
	return bg_attachments_find(&attachments, ifindex);
}

/* An adopted link keeps its counters. 0 if there are none left. */
static uint16_t claim_slot(struct bg_daemon *daemon, int ifindex)
{
	struct bg_control *control = bg_daemon_control(daemon);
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
		bg_datapath_clear(daemon->live.datapath, "bg_link_counts", 2 * slot + egress,
				  sizeof(struct bg_link_counters));
	return slot;
}

static void remove_hooks(const struct bg_daemon *daemon, const struct bg_link *link)
{
	struct bg_error err;

	if (bg_hooks_detach(daemon->instance, link->index, &err))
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

void bg_links_forget_refusals(const char *pattern)
{
	bg_array_each(attachment, &attachments)
		if (!fnmatch(pattern, attachment->link.name, 0))
			ask_driver_again(attachment);
}

static void retire_slot(const struct bg_daemon *daemon, struct bg_attachment *attachment)
{
	struct bg_control *control = bg_daemon_control(daemon);
	const struct bg_link_entry *entry = bg_link_table_find(control, attachment->link.index);

	for (int family = 0; attachment->slot && !attachment->covered_by && family < BG_FAMILIES;
	     family++)
		add_slot_counts(&retired_counts[family], daemon, attachment->slot, family);
	attachment->slot = 0;
	if (entry)
		bg_link_table_set(control, (struct bg_link_entry){entry->ifindex, 0, entry->framing,
								  entry->flags});
}

static void release(struct bg_daemon *daemon, struct bg_attachment *attachment, bool exists)
{
	struct bg_link_entry *entry =
		bg_link_table_find(bg_daemon_control(daemon), attachment->link.index);

	if (exists)
		remove_hooks(daemon, &attachment->link);
	/* A card has only moved to another namespace, and may come back with its dispatcher. */
	else if (attachment->hooks.xdp.dispatched && attachment->link.kind[0])
		bg_dispatcher_forget(attachment->link.index, attachment->hooks.xdp.attached_id);
	ask_driver_again(find(attachment->covered_by));
	retire_slot(daemon, attachment);
	if (entry)
		bg_link_table_clear(entry);
	if (!attachment->covered_by)
		bg_log("%s: %s", attachment->link.name, exists ? "detached" : "the link is gone");
	memmove(attachment, attachment + 1,
		(&attachments.items[--attachments.count] - attachment) * sizeof(*attachment));
}

static void attach(struct bg_daemon *daemon, struct bg_attachment *attachment)
{
	const struct bg_link *link = &attachment->link;
	const struct bg_attachment before = *attachment, *bond = find(attachment->covered_by);
	const struct bg_link_entry *known =
		bg_link_table_find(bg_daemon_control(daemon), link->index);
	uint8_t flags = known ? known->flags & ~BG_LINK_PORT : 0;

	attachment->stale = false;
	attachment->slot = bond ? bond->slot : attachment->slot ?: claim_slot(daemon, link->index);
	if (!bg_link_table_set(
		    bg_daemon_control(daemon),
		    (struct bg_link_entry){link->index, attachment->slot, link->framing, flags}))
		bg_copy_string(attachment->problem, "too many interfaces are attached");
	else if (bond)
		bg_hooks_yield(daemon->live.datapath, attachment);
	else
		bg_hooks_attach(daemon->live.datapath, attachment);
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
static int covering_bond(const struct bg_daemon *daemon, const bg_links *links,
			 const struct bg_link *link, enum bg_mode *mode)
{
	const struct bg_link *bond = link->bond ? bg_links_find(links, link->bond) : NULL;

	return bond && bg_interfaces_want(daemon, bond->name, mode) ? bond->index : 0;
}

static bool needs_attaching(const struct bg_daemon *daemon, const struct bg_attachment *attachment,
			    const struct bg_link *now, unsigned int kinds)
{
	const struct bg_link *was = &attachment->link;

	return attachment->stale || was->may_carry_tags != now->may_carry_tags ||
	       was->framing != now->framing || was->takes_gso != now->takes_gso ||
	       attachment->hooks.xdp.attached_id != now->xdp_id ||
	       (!attachment->covered_by &&
		!bg_hooks_are_intact(daemon->live.datapath, attachment, kinds));
}

static void sync_link(struct bg_daemon *daemon, const bg_links *links, const struct bg_link *link,
		      unsigned int kinds)
{
	struct bg_attachment *attachment = find(link->index);
	enum bg_mode mode = BG_MODE_AUTO;
	int bond = covering_bond(daemon, links, link, &mode);
	struct bg_attachment fresh = {*link, mode, .covered_by = bond, .stale = true};

	if (!bond && !bg_interfaces_want(daemon, link->name, &fresh.wanted)) {
		if (attachment)
			release(daemon, attachment, true);
		return;
	}
	if (!attachment && !bg_array_push(&attachments, fresh))
		return;
	attachment = attachment ?: &attachments.items[attachments.count - 1];
	if (attachment->covered_by != bond) {
		ask_driver_again(find(attachment->covered_by));
		retire_slot(daemon, attachment);
		*attachment = fresh;
	}
	if (attachment->wanted != fresh.wanted || attachment->link.mtu != link->mtu)
		ask_driver_again(attachment);
	if (attachment->wanted != fresh.wanted)
		attachment->stale = attachment->is_asked_anew = true;
	attachment->stale = needs_attaching(daemon, attachment, link, kinds);
	attachment->link = *link;
	attachment->wanted = fresh.wanted;
	if (!attachment->stale)
		return;
	attach(daemon, attachment);
	ask_driver_again(find(bond));
}

static void release_idle_entry(const struct bg_daemon *daemon)
{
	bg_array_each(attachment, &attachments)
		if (attachment->hooks.xdp.mode && !attachment->hooks.xdp.dispatched)
			return;
	bg_xdp_entry_release(daemon->live.datapath);
}

static void sync_links(struct bg_daemon *daemon, const bg_links *links, unsigned int kinds)
{
	for (size_t i = attachments.count; i--;)
		if (!bg_links_find(links, attachments.items[i].link.index))
			release(daemon, &attachments.items[i], false);
	for (int members = 0; members < 2; members++)
		bg_array_each(link, links)
			if (!!link->bond == members)
				sync_link(daemon, links, link, kinds);
	/* A bond can have XDP only once its members have given up theirs. */
	bg_array_each(attachment, &attachments)
		if (attachment->stale)
			attach(daemon, attachment);
	bg_ports_sync(daemon->live.datapath, links, &attachments);
	release_idle_entry(daemon);
}

void bg_links_sync(struct bg_daemon *daemon, unsigned int kinds)
{
	bg_autoarray bg_links links = {0};
	struct bg_error err;

	is_sync_overdue = bg_host_links(&links, &err);
	if (is_sync_overdue)
		bg_log("%s", err.message);
	else
		sync_links(daemon, &links, kinds);
}

void bg_links_mend(struct bg_daemon *daemon, unsigned int kinds)
{
	bg_array_each(attachment, &attachments)
		if (!attachment->covered_by &&
		    !bg_hooks_are_intact(daemon->live.datapath, attachment, kinds))
			attach(daemon, attachment);
	if (attachments.count && bg_ports_are_stale(daemon->live.datapath, kinds))
		bg_links_sync(daemon, 0);
}

int bg_links_check_current(struct bg_error *err)
{
	bg_array_each(attachment, &attachments)
		if (bg_attachment_is_outdated(attachment))
			return bg_fail(err, -EIO,
				       "the change is stored, but not yet in force on %s: %s",
				       attachment->link.name, attachment->problem);
	return 0;
}

static void installed(struct bg_daemon *daemon)
{
	if (attached_datapath == daemon->live.datapath)
		return;
	attached_datapath = daemon->live.datapath;
	free_images_in = RETIREMENT_SECONDS;
	bg_array_each(attachment, &attachments)
		attach(daemon, attachment);
	release_idle_entry(daemon);
	bg_links_mend(daemon, 0);
}

static bool is_in_use(int ifindex)
{
	return find(ifindex) || bg_ports_find(ifindex);
}

/* Takes off what an earlier daemon attached and nobody asks for now. */
static int start(struct bg_daemon *daemon, struct bg_error *err)
{
	struct bg_control *control = bg_daemon_control(daemon);
	bg_autoarray bg_links links = {0};
	int rc = bg_interfaces_load(daemon, err) ?: bg_host_links(&links, err);

	if (rc)
		return rc;
	attached_datapath = daemon->live.datapath;
	/* tcx programs follow a link into another namespace. As a port of no link, it is spared. */
	control->unknown_link_flags = BG_LINK_PORT;
	sync_links(daemon, &links, 0);
	bg_array_each(link, &links)
		if (!is_in_use(link->index))
			remove_hooks(daemon, link);
	for (struct bg_link_entry *entry = control->links; entry < control->links + BG_LINK_TABLE;
	     entry++)
		if (entry->ifindex && !is_in_use(entry->ifindex))
			bg_link_table_clear(entry);
	return 0;
}

static void reload(struct bg_daemon *daemon)
{
	bg_links_forget_refusals("*");
	bg_links_sync(daemon, BG_CHECK_ALL);
}

static void tick(struct bg_daemon *daemon)
{
	if (is_sync_overdue)
		bg_links_sync(daemon, BG_CHECK_ALL);
	bg_array_each(attachment, &attachments)
		if (attachment->retry_in && !--attachment->retry_in)
			attach(daemon, attachment);
	bg_ports_tick();
	bg_links_mend(daemon, BG_CHECK_ALL & ~BG_CHECK_FILTERS);
	if (free_images_in && !bg_links_check_current(&(struct bg_error){0}) &&
	    bg_ports_are_current(daemon->live.datapath) && !--free_images_in)
		bg_datapath_free_older_images(daemon->live.datapath);
}

const struct bg_module bg_links_module = {
	.start = start, .reload = reload, .installed = installed, .tick = tick};
