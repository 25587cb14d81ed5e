/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "host/drivers.h"

#include <linux/ethtool.h>
#include <linux/genetlink.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "base/scope.h"
#include "base/text.h"
#include "host/netlink.h"

/* From linux/netdev.h, which is missing before Linux 6.3. */
enum { NETDEV_GET = 1, NETDEV_IFINDEX = 1, NETDEV_XDP_FEATURES = 3 };
enum { XDP_FEATURE_BASIC = 1, XDP_FEATURE_MULTI_BUFFER = 32 };

static const struct known_driver {
	const char *names;
	/* NULL if there is none. */
	const char *cost;
	/* The cost is gone in the versions that give XDP a frame in several buffers. */
	bool until_multi_buffer;
} known_drivers[] = {
	{"tun mvneta ionic tsnep lan966x-switch am65-cpsw-nuss"},
	{"i40e ice", "refuses jumbo frames", true},
	{"igb igc mlx4_en mana sfc sfc_siena nfp nfp_netvf mvpp2 funeth fsl_dpa fsl_dpaa2_eth nicvf "
	 "rvu-nicpf netsec netdevsim",
	 "refuses jumbo frames"},
	{"ixgbe", "refuses jumbo frames, SR-IOV and DCB"},
	{"ixgbevf", "refuses any change of MTU"},
	{"ena gve", "refuses jumbo frames and half of its queues"},
	{"hv_netvsc vmxnet3", "refuses jumbo frames and LRO"},
	{"st_gmac st_xgmac st_mac100", "refuses jumbo frames and turns off header split"},
	{"mlx5_core", "refuses LRO and hardware GRO, and checksums only what the card can parse"},
	{"bnxt_en qede", "turns off hardware GRO"},
	{"virtio_net", "turns off its receive offloads, which slows TCP"},
	{"veth", "turns off its peer's segmentation offload, which slows TCP"},
	{"vif", "drops frames larger than a page"},
	{"bonding", "refuses members whose drivers lack XDP, and some modes"},
	{"atlantic", "needs larger receive buffers"},
	{"fsl_enetc", "gives up a transmit queue for each CPU"},
	{"cpsw cpsw-switch", "stops removing VLAN tags"},
	{"fec", "restarts its controller even while the link is down"},
	{"mtk_soc_eth", "may never run the program on older chips"},
};

static bool ask_ethtool(const struct bg_link *link, void *command)
{
	bg_autoclose int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = {.ifr_data = command};

	bg_copy_string(request.ifr_name, link->name);
	return !ioctl(fd, SIOCETHTOOL, &request);
}

struct question {
	struct genlmsghdr header;
	struct nlattr attribute;
	union {
		char name[8];
		uint32_t number;
	};
};

struct answer {
	uint16_t attribute;
	uint32_t number;
};

static bool note_answer(bg_unused const void *header, const struct nlattr *const *attributes,
			void *context)
{
	struct answer *answer = context;

	answer->number = bg_netlink_number(attributes[answer->attribute]);
	return true;
}

static bool ask_family(uint16_t family, const struct question *question, struct answer *answer)
{
	struct bg_dump dump = {.type = family,
			       .header_size = sizeof(question->header),
			       .attributes_size = NLA_ALIGN(question->attribute.nla_len),
			       .what = "XDP features",
			       .visit = note_answer,
			       .context = answer,
			       .protocol = NETLINK_GENERIC,
			       .only = question};
	struct bg_error ignored;

	return !bg_netlink_dump(&dump, &ignored);
}

/* Also false where the kernel does not tell. */
static bool has_xdp_feature(const struct bg_link *link, uint32_t feature)
{
	struct question family = {{CTRL_CMD_GETFAMILY},
				  {NLA_HDRLEN + sizeof("netdev"), CTRL_ATTR_FAMILY_NAME},
				  .name = "netdev"};
	struct question device = {{NETDEV_GET},
				  {NLA_HDRLEN + sizeof(uint32_t), NETDEV_IFINDEX},
				  .number = link->index};
	struct answer id = {CTRL_ATTR_FAMILY_ID}, found = {NETDEV_XDP_FEATURES};

	return ask_family(GENL_ID_CTRL, &family, &id) && ask_family(id.number, &device, &found) &&
	       found.number & feature;
}

static const struct known_driver *find_known(const char *name)
{
	for (size_t i = 0; i < bg_count_of(known_drivers); i++)
		if (bg_words_include(known_drivers[i].names, name))
			return &known_drivers[i];
	return NULL;
}

struct bg_driver bg_link_driver(const struct bg_link *link)
{
	struct ethtool_drvinfo info = {.cmd = ETHTOOL_GDRVINFO};
	struct bg_driver driver = {.support = BG_DRIVER_NO_XDP};
	const struct known_driver *known;

	ask_ethtool(link, &info);
	bg_copy_string(driver.name, info.driver);
	known = find_known(driver.name);
	if (link->framing != BG_FRAMING_ETHERNET ||
	    (!known && !has_xdp_feature(link, XDP_FEATURE_BASIC)))
		return driver;
	if (link->takes_gso)
		driver.cost = "copies each large frame of its guest, which slows TCP";
	else if (!known)
		driver.cost = "may refuse jumbo frames or lose offloads";
	else if (!known->until_multi_buffer || !has_xdp_feature(link, XDP_FEATURE_MULTI_BUFFER))
		driver.cost = known->cost;
	driver.support = driver.cost ? BG_DRIVER_XDP_COSTLY : BG_DRIVER_XDP_FREE;
	return driver;
}

/* On a veth it is the peer's offload that decides. */
bool bg_link_hides_tags(const struct bg_link *link)
{
	struct ethtool_value flags = {.cmd = ETHTOOL_GFLAGS};

	return link->may_carry_tags && (bg_link_is(link, "veth") || !ask_ethtool(link, &flags) ||
					flags.data & ETH_FLAG_RXVLAN);
}
