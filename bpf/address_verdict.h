/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* From what the image says of a packet's two addresses to the ruling on the packet. */

#include "conversation.h"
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
	       !(bg_overlay_hinted_marks(&control->hints[BG_OVERLAY_EXEMPTIONS],
					 BG_OVERLAY_EXEMPTIONS, BG_IPV4, &packet->destination,
					 NULL) &
		 (BG_MARK_ON_LINK | BG_MARK_OWN));
}

/* What is left to enforce on one of the packet's addresses, given its lists and bans. */
BG_INLINE bg_outcome bg_apply_exemptions(bg_context *ctx, const struct bg_control *control,
					 struct bg_packet *packet, const struct bg_address *address,
					 bg_outcome listed)
{
	__u32 marks;

	if (!bg_outcome_enforced(listed, 0))
		return 0;
	marks = bg_overlay_hinted_marks(&control->hints[BG_OVERLAY_EXEMPTIONS],
					BG_OVERLAY_EXEMPTIONS, packet->family, address, NULL);
	if (marks & BG_MARK_ON_LINK) {
		if (!packet->transport_offset)
			bg_parse_transport(ctx, packet);
		if (bg_is_dhcp(packet))
			return 0;
	}
	return bg_outcome_enforced(listed, bg_marks_ruling(marks));
}

BG_INLINE bool bg_has_direction(bg_outcome outcome)
{
	return bg_outcome_from(outcome) != bg_outcome_to(outcome);
}

/* The enforced ruling, reported if anyone listens. */
__attribute__((noinline)) int bg_settle_addresses(bg_context *ctx, struct bg_packet *packet,
						  bg_outcome source, bg_outcome destination)
{
	const struct bg_control *control = bg_array_at(&bg_control, 0);
	enum bg_role role = BG_ROLE_HIDDEN;
	bg_ruling on_source, ruling;
	bool directed;

	if (!packet || !control)
		return 0;
	directed = bg_config.conversations &&
		   (bg_has_direction(source) || bg_has_direction(destination));
	source = bg_apply_exemptions(ctx, control, packet, &packet->source, source);
	destination = bg_apply_exemptions(ctx, control, packet, &packet->destination, destination);
	if (!(source | destination))
		return 0;
	if (!packet->transport_offset)
		bg_parse_transport(ctx, packet);
	if (bg_is_neighbour_discovery(packet) || bg_is_lease_offer(control, packet))
		return 0;
	if (directed)
		role = bg_sender_role(ctx, packet);
	on_source = bg_ruling_for_role(source, role, true);
	ruling = bg_ruling_max(on_source, bg_ruling_for_role(destination, role, false));
	if (role == BG_ROLE_STARTER && bg_ruling_action(ruling) != BG_DROP)
		bg_remember_starter(packet);
	if (ruling && bg_may_send_event(control))
		bg_report_address(ctx, packet, bg_unless_paused(control, ruling),
				  ruling != on_source);
	return bg_unless_paused(control, ruling);
}
