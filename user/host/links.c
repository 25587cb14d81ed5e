/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "host/links.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>

#include "base/scope.h"
#include "base/text.h"
#include "host/netlink.h"

static enum bg_framing framing_of(unsigned int type)
{
	switch (type) {
	case ARPHRD_ETHER:
	case ARPHRD_LOOPBACK:
		return BG_FRAMING_ETHERNET;
	case ARPHRD_NONE:
	case ARPHRD_PPP:
	case ARPHRD_RAWIP:
	case ARPHRD_TUNNEL:
	case ARPHRD_TUNNEL6:
	case ARPHRD_SIT:
		return BG_FRAMING_RAW_IP;
	default:
		return BG_FRAMING_UNKNOWN;
	}
}

static const char *string_of(const struct nlattr *attribute)
{
	return attribute ? mnl_attr_get_str(attribute) : "";
}

static bool add_link(const void *header, const struct nlattr *const *attributes, void *links)
{
	const struct ifinfomsg *info = header;
	const struct nlattr *details = attributes[IFLA_LINKINFO];
	const char *member_of = string_of(bg_netlink_nested(details, IFLA_INFO_SLAVE_KIND));
	struct bg_link link = {.index = info->ifi_index, .framing = framing_of(info->ifi_type)};

	bg_copy_string(link.name, string_of(attributes[IFLA_IFNAME]));
	bg_copy_string(link.kind, string_of(bg_netlink_nested(details, IFLA_INFO_KIND)));
	if (attributes[IFLA_MASTER] && (!strcmp(member_of, "bond") || !strcmp(member_of, "team")))
		link.bond = mnl_attr_get_u32(attributes[IFLA_MASTER]);
	if (attributes[IFLA_LINK] && !attributes[IFLA_LINK_NETNSID] && !strcmp(link.kind, "vlan"))
		link.trunk = mnl_attr_get_u32(attributes[IFLA_LINK]);
	link.may_carry_tags = attributes[IFLA_MASTER];
	return bg_array_push((bg_links *)links, link);
}

static void forget_links(void *links)
{
	((bg_links *)links)->count = 0;
}

int bg_host_links(bg_links *links, struct bg_error *err)
{
	struct bg_dump dump = {
		RTM_GETLINK, sizeof(struct ifinfomsg), "links", add_link, forget_links, links};
	int rc = bg_netlink_dump(&dump, err);

	bg_array_each(vlan, links)
		for (size_t i = 0; vlan->trunk && i < links->count; i++)
			links->items[i].may_carry_tags |= links->items[i].index == vlan->trunk;
	return rc;
}

static bool strips_tags(const char *name)
{
	bg_autoclose int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ethtool_value flags = {.cmd = ETHTOOL_GFLAGS};
	struct ifreq request = {.ifr_data = (void *)&flags};

	bg_copy_string(request.ifr_name, name);
	return ioctl(fd, SIOCETHTOOL, &request) || flags.data & ETH_FLAG_RXVLAN;
}

/* On a veth it is the peer's offload that decides. */
bool bg_link_hides_tags(const struct bg_link *link)
{
	return link->may_carry_tags && (!strcmp(link->kind, "veth") || strips_tags(link->name));
}

struct qdisc_search {
	int index;
	bool found;
};

static bool check_qdisc(const void *header, const struct nlattr *const *attributes, void *context)
{
	struct qdisc_search *search = context;

	search->found |= ((const struct tcmsg *)header)->tcm_ifindex == search->index &&
			 !strcmp(string_of(attributes[TCA_KIND]), "ingress");
	return true;
}

static void forget_qdiscs(void *context)
{
	((struct qdisc_search *)context)->found = false;
}

bool bg_host_has_ingress_qdisc(int index)
{
	struct qdisc_search search = {index};
	struct bg_dump dump = {RTM_GETQDISC, sizeof(struct tcmsg), "qdiscs",
			       check_qdisc,  forget_qdiscs,        &search};
	struct bg_error ignored;

	return !bg_netlink_dump(&dump, &ignored) && search.found;
}
