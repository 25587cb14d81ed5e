/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "host/addresses.h"

#include "base/file.h"
#include "base/scope.h"
#include "rule/span.h"

static bool read_address(struct bg_host_address *out, const struct nlattr *attribute,
			 size_t skipped)
{
	return attribute &&
	       bg_host_address_of(out, (char *)mnl_attr_get_payload(attribute) + skipped,
				  mnl_attr_get_payload_len(attribute) - skipped);
}

/* On a point-to-point link, IFA_ADDRESS is the peer and the prefix is the peer's. */
static bool add_subnet(const void *header, const struct nlattr *const *attributes, void *subnets)
{
	const struct ifaddrmsg *info = header;
	struct bg_host_address peer, own;

	if (!read_address(&peer, attributes[IFA_ADDRESS], 0))
		return true;
	if (!read_address(&own, attributes[IFA_LOCAL], 0))
		own = peer;
	return bg_array_push((bg_subnet_array *)subnets,
			     (struct bg_subnet){own.family, own.address,
						bg_prefix_range(peer.family, peer.address,
								info->ifa_prefixlen)});
}

static void forget_subnets(void *subnets)
{
	((bg_subnet_array *)subnets)->count = 0;
}

int bg_host_subnets(bg_subnet_array *subnets, struct bg_error *err)
{
	struct bg_dump dump = {RTM_GETADDR, sizeof(struct ifaddrmsg), "addresses",
			       add_subnet,  forget_subnets,           subnets};

	return bg_netlink_dump(&dump, err);
}

static bool add_once(bg_host_addresses *addresses, struct bg_host_address address)
{
	bg_array_each(known, addresses)
		if (known->family == address.family && known->address == address.address)
			return true;
	return bg_array_push(addresses, address);
}

static bool add_next_hop(bg_host_addresses *gateways, const struct nlattr *attribute)
{
	struct bg_host_address gateway;
	uint16_t type = attribute ? mnl_attr_get_type(attribute) : RTA_UNSPEC;

	return (type != RTA_GATEWAY && type != RTA_VIA) ||
	       !read_address(&gateway, attribute, type == RTA_VIA ? sizeof(struct rtvia) : 0) ||
	       add_once(gateways, gateway);
}

static bool add_gateways(bg_unused const void *header, const struct nlattr *const *attributes,
			 void *gateways)
{
	const struct nlattr *paths = attributes[RTA_MULTIPATH];
	const struct rtnexthop *hop = paths ? mnl_attr_get_payload(paths) : NULL;
	bool ok = add_next_hop(gateways, attributes[RTA_GATEWAY]) &&
		  add_next_hop(gateways, attributes[RTA_VIA]);

	for (int left = paths ? mnl_attr_get_payload_len(paths) : 0; left > 0 && RTNH_OK(hop, left);
	     left -= RTNH_ALIGN(hop->rtnh_len), hop = RTNH_NEXT(hop)) {
		const struct nlattr *attribute = (const void *)RTNH_DATA(hop);

		for (; mnl_attr_ok(attribute,
				   (const char *)hop + hop->rtnh_len - (const char *)attribute);
		     attribute = mnl_attr_next(attribute))
			ok = ok && add_next_hop(gateways, attribute);
	}
	return ok;
}

static void forget_gateways(void *gateways)
{
	((bg_host_addresses *)gateways)->count = 0;
}

int bg_host_gateways(bg_host_addresses *gateways, struct bg_error *err)
{
	struct bg_dump dump = {RTM_GETROUTE, sizeof(struct rtmsg), "routes",
			       add_gateways, forget_gateways,      gateways};

	return bg_netlink_dump(&dump, err);
}

static bool add_resolvers(bg_host_addresses *resolvers, struct bg_span text)
{
	while (!bg_span_is_empty(text)) {
		struct bg_span line = bg_span_trim(bg_span_cut(&text, '\n')), word;
		struct bg_error ignored;
		struct bg_rule rule;

		if (!bg_span_is(bg_span_word(&line), "nameserver"))
			continue;
		word = bg_span_word(&line);
		word = bg_span_cut(&word, '%');
		if (!bg_rule_parse(&rule, word.at, bg_span_length(word), &ignored) &&
		    bg_rule_is_address(&rule) &&
		    !add_once(resolvers, (struct bg_host_address){rule.kind, rule.range.first}))
			return false;
	}
	return true;
}

int bg_host_resolvers(bg_host_addresses *resolvers, struct bg_error *err)
{
	static const char *const files[] = {
		"/etc/resolv.conf",
		"/run/systemd/resolve/resolv.conf",
		"/run/NetworkManager/no-stub-resolv.conf",
		"/run/dnsmasq/resolv.conf",
	};

	resolvers->count = 0;
	for (size_t i = 0; i < bg_count_of(files); i++) {
		bg_autobuffer struct bg_buffer text = {0};
		int rc = bg_read_file(files[i], &text, 1 << 20, err);

		/* Only a shortage can pass. A file that is no file must not stop the daemon. */
		if (rc == -ENOMEM || rc == -EMFILE || rc == -ENFILE)
			return rc;
		if (rc)
			continue;
		if (!add_resolvers(resolvers, (struct bg_span){text.data, text.data + text.length}))
			return bg_fail_memory(err);
	}
	return 0;
}
