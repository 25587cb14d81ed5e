/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The path that every packet takes, on every hook. */

#include "address/address_verdict.h"
#include "datapath/tables/address_lookup.h"
#include "link.h"
#include "link_header.h"
#include "name/names.h"

BG_INLINE bg_verdict_pair bg_find_near(const struct bg_image *image, enum bg_family family,
				       struct bg_address address, struct bg_unlisted *last)
{
	bg_verdict_pair outcome;

	if (bg_likely(last->address_digest == image->address_digest &&
		      last->address.low == address.low &&
		      (family == BG_IPV4 || last->address.high == address.high)))
		return 0;
	outcome = bg_find_address(image, family, address, NULL);
	if (!outcome)
		*last = (struct bg_unlisted){image->address_digest, address};
	return outcome;
}

BG_INLINE bg_verdict_pair bg_with_bans(const struct bg_control *control, enum bg_family family,
				       struct bg_address address, bg_verdict_pair listed,
				       bool is_far)
{
	__u32 hint = bg_overlay_hint(&control->hints[BG_OVERLAY_BANS], family, address);
	bg_verdict ban = bg_flags_verdict(BG_IS_BANNED);
	struct bg_address copy;
	struct bg_stats *stats;

	if (bg_likely(!hint))
		return listed;
	/* Only this path pays for an address on the stack. */
	copy = address;
	stats = is_far ? bg_array_at(&bg_stats, 0) : NULL;
	if (!bg_overlay_follow_hint(BG_OVERLAY_BANS, family, &copy, hint,
				    stats ? &stats->ban_gate : NULL))
		return listed;
	return bg_verdict_pair_max(listed, bg_verdict_pair_of(ban, ban));
}

/* Whether it is a TCP segment within a connection, as far as plain headers show. */
BG_INLINE bool bg_is_tcp_follower(enum bg_family family, struct bg_headers headers)
{
	const __u8 *flags = headers.ip + bg_ip_header_size(family) + BG_TCP_FLAGS_OFFSET;
	const struct ipv6hdr *ip6 = headers.ip;
	const struct iphdr *ip4 = headers.ip;

	if (family == BG_IPV4 ? ip4->protocol != IPPROTO_TCP || ip4->ihl != sizeof(*ip4) / 4
			      : ip6->nexthdr != IPPROTO_TCP)
		return false;
	return (const void *)(flags + 1) <= headers.end && !(*flags & BG_TCP_SYN);
}

BG_INLINE bool bg_may_be_lease_offer(struct bg_headers headers)
{
	const struct iphdr *ip = headers.ip;
	const __be16 *ports = (const void *)(ip + 1);

	return ip->ihl != sizeof(*ip) / 4 || (const void *)(ports + 2) > headers.end ||
	       ports[1] == bpf_htons(BG_DHCP_CLIENT);
}

/* Whether a ruling on the far address is the verdict as it stands, with no event to send. */
BG_INLINE bool bg_is_plain(const struct bg_control *control, enum bg_family family,
			   struct bg_headers headers)
{
	const struct ipv6hdr *ip6 = headers.ip;

	if (family == BG_IPV6 && ip6->hop_limit == 255 && ip6->nexthdr != IPPROTO_TCP &&
	    ip6->nexthdr != IPPROTO_UDP)
		return false;
	if (family == BG_IPV4 && bg_unlikely(bg_may_be_lease_offer(headers)))
		return false;
	return !control->paused_until &&
	       !bg_overlay_hint(&control->hints[BG_OVERLAY_EXEMPTIONS], family,
				bg_ip_address(family, headers.ip, bg_is_egress())) &&
	       !bg_event_rate_limit(control);
}

/* Settles nearly all listed traffic without a call. Returns the ruling, or -1. */
BG_INLINE int bg_decide_quickly(const struct bg_control *control, enum bg_family family,
				struct bg_headers headers, bg_verdict_pair far,
				bg_verdict_pair near)
{
	bg_verdict ruling = bg_verdict_pair_to(far);

	if (bg_unlikely(near) && bg_verdict_pair_enforced(near, 0))
		return -1;
	if (bg_unlikely(bg_has_direction(far))) {
		if (!bg_is_tcp_follower(family, headers))
			return -1;
		ruling = bg_verdict_for_role(bg_verdict_pair_enforced(far, 0), BG_ROLE_FOLLOWER,
					     false);
	}
	if (!bg_verdict_enforced(ruling))
		return 0;
	return bg_is_plain(control, family, headers) ? ruling : -1;
}

BG_INLINE int bg_pass_unreadable(bg_context *ctx, struct bg_link_counters *counters)
{
	struct bg_stats *stats = bg_array_at(&bg_stats, 0);

	if (stats)
		stats->unreadable_headers++;
	return bg_finish(counters, 0, bg_frame_length(ctx));
}

/* What the name path needs from the address path. The image is NULL if the packet is done with. */
struct bg_handover {
	const struct bg_image *image;
	__u32 length;
	bg_verdict ruling;
};

/* `to_names` is NULL in the program that has no name path. */
BG_INLINE int bg_leave_addresses(struct bg_link_counters *counters, struct bg_handover *to_names,
				 struct bg_handover result)
{
	if (!to_names || bg_is_blocking(result.ruling))
		return bg_finish(counters, result.ruling, result.length);
	*to_names = result;
	return BG_RETURN_PASS;
}

BG_INLINE int bg_filter_ip(bg_context *ctx, const struct bg_control *control,
			   struct bg_link_counters *counters, enum bg_family family, __u32 offset,
			   struct bg_handover *to_names)
{
	const struct bg_image *image = bg_current_image();
	__u32 header = bg_ip_header_size(family), length;
	bool egress = bg_is_egress();
	struct bg_headers headers;
	bg_verdict_pair far, near;
	const void *ip;
	int ruling;

	if (!image || !bg_find_headers(ctx, family, offset, &headers))
		return bg_pass_unreadable(ctx, counters);
	ip = headers.ip;
	far = bg_find_address(image, family, bg_ip_address(family, ip, egress),
			      &counters->gates[family]);
	near = bg_find_near(image, family, bg_ip_address(family, ip, !egress),
			    &counters->near[family]);
	length = bg_ip_frame_length(ctx, offset + header, bg_ip_length(family, ip) - header);
	if (control->hints[BG_OVERLAY_BANS].addresses) {
		far = bg_with_bans(control, family, bg_ip_address(family, ip, egress), far, true);
		near = bg_with_bans(control, family, bg_ip_address(family, ip, !egress), near,
				    false);
	}
	if (bg_likely(!(far | near))) {
		if (!to_names || bg_is_bulk(ctx, control, family, headers, offset, length))
			return bg_finish(counters, 0, length);
		return bg_leave_addresses(counters, to_names, (struct bg_handover){image, length});
	}
	ruling = bg_decide_quickly(control, family, headers, far, near);
	if (bg_unlikely(ruling < 0))
		ruling = bg_decide_addresses(ctx, bg_located(family, offset), ip,
					     egress ? near : far, egress ? far : near);
	return bg_leave_addresses(counters, to_names, (struct bg_handover){image, length, ruling});
}

BG_INLINE int bg_filter(bg_context *ctx, bool names)
{
	const struct bg_control *control = bg_array_at(&bg_control, 0);
	struct bg_link_counters *counters;
	struct bg_link_entry link;
	struct bg_handover handover = {}, *to_names = names ? &handover : NULL;
	int at, code;

	if (!control)
		return BG_RETURN_PASS;
	link = bg_find_link(control, bg_ifindex(ctx));
	if (bg_unlikely(link.flags & bg_flags_for_hook()) && !bg_hook_takes_packet(ctx, &link))
		return BG_RETURN_PASS;
#ifndef BG_HOOK_XDP
	if (names && bg_is_egress() && bg_unlikely(link.framing == BG_FRAMING_OTHER)) {
		code = bg_supply_link_header(ctx);
		if (code != BG_RETURN_PASS)
			return code;
	}
#endif
	if (bg_likely(link.framing == BG_FRAMING_ETHERNET))
		bg_restore_mac_header(ctx);
	counters = bg_array_at(&bg_link_counts, link.slot * 2 + bg_is_egress());
	if (!counters)
		return BG_RETURN_PASS;
	at = bg_locate_ip(ctx, link.framing);
	if (at == BG_UNREADABLE)
		return bg_pass_unreadable(ctx, counters);
	if (at < 0)
		return bg_finish(counters, 0, bg_frame_length(ctx));
	if (at & BG_IPV6)
		code = bg_filter_ip(ctx, control, counters, BG_IPV6, at >> 1, to_names);
	else
		code = bg_filter_ip(ctx, control, counters, BG_IPV4, at >> 1, to_names);
	if (!handover.image)
		return code;
	return bg_filter_names(ctx, control, handover.image, counters, at, handover.ruling,
			       handover.length);
}
