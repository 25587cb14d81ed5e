/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/exemptions.h"

#include "base/log.h"
#include "config/config.h"
#include "daemon/fleet/fleet.h"
#include "daemon/lists/change.h"

static const struct {
	const char *prefix, *reason;
} standing[] = {
	{"127.0.0.0/8", "loopback"},
	{"::1", "loopback"},
	{"0.0.0.0", "link-local traffic"},
	{"169.254.0.0/16", "link-local traffic"},
	{"224.0.0.0/24", "link-local traffic"},
	{"255.255.255.255", "link-local traffic"},
	{"::", "link-local traffic"},
	{"fe80::/10", "link-local traffic"},
	{"ff02::/16", "link-local traffic"},
};

static bg_subnet_array subnets, routable_subnets;
static bg_host_addresses gateways, resolvers;
/* Sorted by compare(). */
static bg_protected_array entries;
/* What could not be read or applied, and is tried again each second. */
static unsigned int overdue;

const bg_subnet_array *bg_exemptions_subnets(void)
{
	return &routable_subnets;
}

const bg_protected_array *bg_exemptions_entries(void)
{
	return &entries;
}

/* No visitor comes by loopback, so a request there is the host's own, as in a replayed capture. */
static bool is_loopback(const struct bg_subnet *own)
{
	return own->family == BG_RULE_IPV4 ? own->address >> 24 == 127 : own->address == 1;
}

static int compare(const void *left, const void *right)
{
	const struct bg_protected *a = left, *b = right;

	if (a->family != b->family || a->mark != b->mark)
		return a->family != b->family ? (int)a->family - (int)b->family
					      : (int)a->mark - (int)b->mark;
	if (a->range.first != b->range.first)
		return a->range.first < b->range.first ? -1 : 1;
	return (a->range.last > b->range.last) - (a->range.last < b->range.last);
}

static const struct bg_protected *find(const bg_protected_array *array,
				       const struct bg_protected *entry)
{
	return array->count ? bsearch(entry, array->items, array->count, sizeof(*entry), compare)
			    : NULL;
}

const char *bg_exemptions_reason(enum bg_rule_kind family, struct bg_range range)
{
	const struct bg_protected *entry =
		find(&entries, &(struct bg_protected){family, range, BG_IS_PROTECTED});

	return entry ? entry->reason : NULL;
}

static bool add_text(bg_protected_array *all, const char *text, struct bg_protected entry)
{
	struct bg_error ignored;
	struct bg_rule rule;

	if (bg_rule_parse(&rule, text, strlen(text), &ignored))
		return false;
	entry.family = rule.kind;
	entry.range = rule.range;
	return bg_array_push(all, entry);
}

static bool add_configured(bg_protected_array *all, const json_t *prefixes,
			   enum bg_overlay_flag mark)
{
	for (size_t i = 0; i < json_array_size(prefixes); i++)
		if (!add_text(all, json_string_value(json_array_get(prefixes, i)),
			      (struct bg_protected){.mark = mark,
						    .reason = "protected by the configuration"}))
			return false;
	return true;
}

static bool add_address(bg_protected_array *all, enum bg_rule_kind family, bg_u128 address,
			enum bg_overlay_flag mark, const char *reason)
{
	return bg_array_push(all, (struct bg_protected){family, {address, address}, mark, reason});
}

static bool gather(bg_protected_array *all, const json_t *config)
{
	bool ok = add_configured(all,
				 json_object_get(bg_config_section(config, "protect"), "address"),
				 BG_IS_PROTECTED) &&
		  add_configured(
			  all, json_object_get(bg_config_section(config, "names"), "exempt_client"),
			  BG_IS_NAME_EXEMPT);

	for (size_t i = 0; i < bg_count_of(standing); i++)
		ok = ok && add_text(all, standing[i].prefix,
				    (struct bg_protected){.mark = BG_IS_PROTECTED,
							  .reason = standing[i].reason});
	bg_array_each(own, &subnets)
		ok = ok &&
		     add_address(all, own->family, own->address, BG_IS_PROTECTED,
				 "an address of this host") &&
		     (is_loopback(own) ||
		      add_address(all, own->family, own->address, BG_IS_OWN, NULL)) &&
		     bg_array_push(all,
				   (struct bg_protected){own->family, own->range, BG_IS_ON_LINK});
	bg_array_each(each, &gateways)
		ok = ok &&
		     add_address(all, each->family, each->address, BG_IS_PROTECTED, "a gateway");
	bg_array_each(each, &resolvers)
		ok = ok &&
		     add_address(all, each->family, each->address, BG_IS_PROTECTED, "a resolver");
	for (size_t i = 0; i < json_array_size(bg_fleet_server_addresses()); i++)
		ok = ok &&
		     add_text(all,
			      json_string_value(json_array_get(bg_fleet_server_addresses(), i)),
			      (struct bg_protected){.mark = BG_IS_PROTECTED,
						    .reason = "a server of the fleet"});
	if (ok && all->count)
		qsort(all->items, all->count, sizeof(*all->items), compare);
	return ok;
}

/* New entries go in before old ones go out. */
static int apply(struct bg_daemon *daemon, struct bg_error *err)
{
	struct bg_overlay *overlay = daemon->overlays[BG_OVERLAY_EXEMPTIONS];
	bg_autoarray bg_protected_array wanted = {0};
	bg_protected_array old = entries;

	if (!gather(&wanted, daemon->config))
		return bg_fail_memory(err);
	bg_array_each(entry, &wanted) {
		struct bg_overlay_key key = bg_prefix_key(entry->family, entry->range);
		int rc = bg_overlay_set(overlay, &key, entry->mark, BG_FOREVER, err);

		if (rc)
			return rc;
	}
	bg_array_each(entry, &old) {
		struct bg_overlay_key key = bg_prefix_key(entry->family, entry->range);

		if (!find(&wanted, entry))
			bg_overlay_unset(overlay, &key, entry->mark);
	}
	entries = wanted;
	wanted = old;
	return 0;
}

static bool is_always_protected(const struct bg_subnet *subnet)
{
	for (size_t i = 0; i < bg_count_of(standing); i++) {
		struct bg_error ignored;
		struct bg_rule rule;

		if (!bg_rule_parse(&rule, standing[i].prefix, strlen(standing[i].prefix),
				   &ignored) &&
		    rule.kind == subnet->family && bg_range_covers(rule.range, subnet->range))
			return true;
	}
	return false;
}

static int read_subnets(struct bg_error *err)
{
	int rc = bg_host_subnets(&subnets, err);

	if (rc)
		return rc;
	routable_subnets.count = 0;
	bg_array_each(subnet, &subnets)
		if (!is_always_protected(subnet) && !bg_array_push(&routable_subnets, *subnet))
			return bg_fail_memory(err);
	return 0;
}

static int survey(unsigned int news, struct bg_error *err)
{
	return (news & BG_NETLINK_ADDRESSES ? read_subnets(err) : 0)
		       ?: (news & BG_NETLINK_ROUTES ? bg_host_gateways(&gateways, err) : 0)
		       ?: bg_host_resolvers(&resolvers, err);
}

int bg_exemptions_scan(struct bg_error *err)
{
	return survey(~0U, err);
}

void bg_exemptions_update(struct bg_daemon *daemon, unsigned int news)
{
	struct bg_error err;

	news |= overdue;
	if (survey(news, &err) || apply(daemon, &err)) {
		if (!overdue)
			bg_log("cannot update the protection: %s", err.message);
		overdue = news | BG_NETLINK_ADDRESSES;
		return;
	}
	overdue = 0;
	if (news & BG_NETLINK_ADDRESSES)
		bg_changes_rebuild_if_outdated(daemon);
}

static void refresh(struct bg_daemon *daemon)
{
	bg_exemptions_update(daemon, 0);
}

const struct bg_module bg_exemptions_module = {.start = apply, .reload = refresh, .tick = refresh};
