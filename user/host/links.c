/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "host/links.h"

#include <linux/ethtool.h>
#include <linux/pkt_sched.h>
#include <linux/sockios.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>

#include "base/scope.h"
#include "base/text.h"
#include "host/netlink.h"

/* The type alone does not tell: xfrm and vti devices share theirs with tun and ipip. */
static enum bg_framing framing_of(unsigned int type, const char *kind)
{
	if (type == ARPHRD_ETHER || type == ARPHRD_LOOPBACK)
		return BG_FRAMING_ETHERNET;
	if (type == ARPHRD_PPP || type == ARPHRD_RAWIP || (type == ARPHRD_NONE && !*kind) ||
	    bg_words_include("tun wireguard ipip sit ip6tnl", kind))
		return BG_FRAMING_RAW_IP;
	return BG_FRAMING_OTHER;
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
	struct bg_link link = {.index = info->ifi_index};

	bg_copy_string(link.name, string_of(attributes[IFLA_IFNAME]));
	bg_copy_string(link.kind, string_of(bg_netlink_nested(details, IFLA_INFO_KIND)));
	link.framing = framing_of(info->ifi_type, link.kind);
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

static bool note_ingress_qdisc(bg_unused const void *header, const struct nlattr *const *attributes,
			       void *found)
{
	*(bool *)found = !strcmp(string_of(attributes[TCA_KIND]), "ingress");
	return true;
}

bool bg_host_has_ingress_qdisc(int index)
{
	struct tcmsg only = {.tcm_ifindex = index, .tcm_parent = TC_H_INGRESS};
	bool found = false;
	struct bg_dump dump = {RTM_GETQDISC,       sizeof(only),      "qdiscs",
			       note_ingress_qdisc, .context = &found, .only = &only};
	struct bg_error ignored;

	return !bg_netlink_dump(&dump, &ignored) && found;
}

static uint32_t number_of(const struct nlattr *attribute)
{
	return attribute ? mnl_attr_get_u32(attribute) : 0;
}

static bool note_xdp(bg_unused const void *header, const struct nlattr *const *attributes,
		     void *programs)
{
	*(struct bg_xdp_programs *)programs = (struct bg_xdp_programs){
		number_of(bg_netlink_nested(attributes[IFLA_XDP], IFLA_XDP_DRV_PROG_ID)),
		number_of(bg_netlink_nested(attributes[IFLA_XDP], IFLA_XDP_SKB_PROG_ID))};
	return true;
}

struct bg_xdp_programs bg_host_xdp_programs(int index)
{
	struct ifinfomsg only = {.ifi_index = index};
	struct bg_xdp_programs programs = {0};
	struct bg_dump dump = {RTM_GETLINK, sizeof(only),         "links",
			       note_xdp,    .context = &programs, .only = &only};
	struct bg_error ignored;

	bg_netlink_dump(&dump, &ignored);
	return programs;
}
