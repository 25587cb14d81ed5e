/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* From what the image says of a packet's two addresses to the ruling on the packet. */

#include "address/connection.h"
#include "report.h"

enum {
	BG_ICMP6_ROUTER_SOLICITATION = 133,
	BG_ICMP6_REDIRECT = 137,
	BG_DHCP_SERVER = 67,
	BG_DHCP_CLIENT = 68,
	BG_DHCP6_CLIENT = 546,
};

/* A hop limit of 255 proves that it has crossed no router. */
BG_INLINE bool bg_is_neighbour_discovery(const struct bg_packet *packet)
{
	return packet->family == BG_IPV6 && packet->protocol == IPPROTO_ICMPV6 &&
	       packet->hop_limit == 255 && packet->icmp_type >= BG_ICMP6_ROUTER_SOLICITATION &&
	       packet->icmp_type <= BG_ICMP6_REDIRECT;
}

BG_INLINE bool bg_is_dhcp(const struct bg_packet *packet)
{
	__u32 first_port = packet->family == BG_IPV4 ? BG_DHCP_SERVER : BG_DHCP6_CLIENT;

	return packet->protocol == IPPROTO_UDP && packet->source_port - first_port < 2 &&
	       packet->destination_port - first_port < 2;
}

/*
 * Before its first lease a host has no connected subnet to know the server by. The answer then goes
 * to an address that is in none either: broadcast, or the one on offer.
 */
BG_INLINE bool bg_is_lease_offer(const struct bg_control *control, const struct bg_packet *packet)
{
	return !bg_is_egress() && packet->family == BG_IPV4 && bg_is_dhcp(packet) &&
	       packet->destination_port == BG_DHCP_CLIENT &&
	       !(bg_overlay_hinted_flags(&control->hints[BG_OVERLAY_EXEMPTIONS],
					 BG_OVERLAY_EXEMPTIONS, BG_IPV4, &packet->destination,
					 NULL) &
		 (BG_IS_ON_LINK | BG_IS_OWN));
}

/* What is said of one of a packet's addresses. */
struct bg_party {
	bg_verdict_pair outcome;
	bool is_on_link;
};

/* A packet that needs more than a look at its addresses. */
struct bg_address_case {
	struct bg_packet packet;
	struct bg_party source, destination;
	__u32 ifindex;
	bool directed;
};

BG_INLINE void bg_exempt_party(const struct bg_control *control, enum bg_family family,
			       const struct bg_address *address, struct bg_party *party)
{
	__u32 marks = 0;

	if (bg_verdict_pair_enforced(party->outcome, 0))
		marks = bg_overlay_hinted_flags(&control->hints[BG_OVERLAY_EXEMPTIONS],
						BG_OVERLAY_EXEMPTIONS, family, address, NULL);
	party->is_on_link = marks & BG_IS_ON_LINK;
	party->outcome = bg_verdict_pair_enforced(party->outcome, bg_flags_verdict(marks));
	bg_forget();
}

BG_INLINE bool bg_has_direction(bg_verdict_pair outcome)
{
	return bg_verdict_pair_from(outcome) != bg_verdict_pair_to(outcome);
}

/* Leaves what there is to enforce on each address. False if that is nothing. */
BG_GLOBAL int bg_apply_exemptions(struct bg_address_case *it)
{
	const struct bg_control *control = bg_array_at(&bg_control, 0);

	if (!it || !control)
		return false;
	it->directed =
		bg_has_direction(it->source.outcome) || bg_has_direction(it->destination.outcome);
	bg_exempt_party(control, it->packet.family, &it->packet.source, &it->source);
	bg_exempt_party(control, it->packet.family, &it->packet.destination, &it->destination);
	return it->source.outcome || it->destination.outcome;
}

/* Lets through what keeps the host on its link. False if that leaves nothing to enforce. */
BG_GLOBAL int bg_apply_protections(struct bg_address_case *it)
{
	const struct bg_control *control;

	if (!it || bg_is_neighbour_discovery(&it->packet))
		return false;
	if (bg_likely(!bg_is_dhcp(&it->packet)))
		return true;
	if (it->source.is_on_link)
		it->source.outcome = 0;
	if (it->destination.is_on_link)
		it->destination.outcome = 0;
	control = bg_array_at(&bg_control, 0);
	return control && (it->source.outcome || it->destination.outcome) &&
	       !bg_is_lease_offer(control, &it->packet);
}

BG_GLOBAL int bg_rule_on_addresses(const struct bg_address_case *it, __u32 role)
{
	const struct bg_control *control = bg_array_at(&bg_control, 0);
	const struct bg_packet *packet;
	bg_verdict on_source, ruling;

	if (!it || !control)
		return 0;
	packet = &it->packet;
	on_source = bg_verdict_for_role(it->source.outcome, role, true);
	ruling = bg_verdict_max(on_source,
				bg_verdict_for_role(it->destination.outcome, role, false));
	if (role == BG_ROLE_STARTER && bg_verdict_action(ruling) != BG_DROP)
		bg_remember_starter(packet);
	if (ruling && bg_may_send_event(control))
		bg_report_address(it->ifindex, packet, bg_unless_paused(control, ruling),
				  ruling != on_source);
	return bg_unless_paused(control, ruling);
}

/* `at` is from bg_locate_ip(). Returns the enforced ruling, reported if anyone listens. */
BG_OUTLINE int bg_decide_addresses(bg_context *ctx, __u32 at, const void *ip,
				   bg_verdict_pair source, bg_verdict_pair destination)
{
	struct bg_address_case it = {
		.packet = {.source = bg_ip_address(at & 1, ip, false),
			   .destination = bg_ip_address(at & 1, ip, true),
			   .network_offset = at >> 1,
			   .family = at & 1},
		.source = {source},
		.destination = {destination},
		.ifindex = bg_ifindex(ctx),
	};

	if (!bg_apply_exemptions(&it))
		return 0;
	bg_parse_transport(ctx, &it.packet);
	if (!bg_apply_protections(&it))
		return 0;
	return bg_rule_on_addresses(&it, bg_config.conversations && it.directed
						 ? bg_sender_role(ctx, &it.packet)
						 : BG_ROLE_HIDDEN);
}
