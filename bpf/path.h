/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The path that every packet takes, on every hook. */

#include "address_verdict.h"
#include "datapath/address_lookup.h"
#include "names.h"

BG_INLINE struct bg_link_entry bg_find_link(const struct bg_control *control, __u32 ifindex)
{
	for (__u32 i = 0; i < BG_LINK_PROBES; i++) {
		const struct bg_link_entry *entry = &control->links[(ifindex + i) % BG_LINK_TABLE];

		if (bg_likely(entry->ifindex == ifindex))
			return (struct bg_link_entry){ifindex, entry->slot, entry->raw_ip};
	}
	return (struct bg_link_entry){};
}

BG_INLINE bg_outcome bg_find_near(const struct bg_image *image, enum bg_family family,
				  struct bg_address address, struct bg_unlisted *last)
{
	bg_outcome outcome;

	if (bg_likely(last->address_digest == image->address_digest &&
		      last->address.low == address.low &&
		      (family == BG_IPV4 || last->address.high == address.high)))
		return 0;
	outcome = bg_find_address(image, family, address, NULL);
	if (!outcome)
		*last = (struct bg_unlisted){image->address_digest, address};
	return outcome;
}

BG_INLINE bool bg_may_be_banned(const struct bg_control *control, enum bg_family family,
				const void *ip)
{
	const struct bg_overlay_hints *hints = &control->hints[BG_OVERLAY_BANS];

	return hints->addresses &&
	       (bg_overlay_is_hinted(hints, family, bg_ip_address(family, ip, false)) ||
		bg_overlay_is_hinted(hints, family, bg_ip_address(family, ip, true)));
}

/* Whether an outcome is the verdict as it stands, which it is for nearly all listed traffic. */
BG_INLINE bool bg_is_plain(const struct bg_control *control, enum bg_family family, const void *ip,
			   bg_outcome outcome, struct bg_address address)
{
	const struct ipv6hdr *ip6 = ip;

	if (family == BG_IPV6 && ip6->hop_limit == 255 && ip6->nexthdr != IPPROTO_TCP &&
	    ip6->nexthdr != IPPROTO_UDP)
		return false;
	return !bg_has_direction(outcome) && !(control->paused_until | control->event_budget) &&
	       !bg_overlay_is_hinted(&control->hints[BG_OVERLAY_EXEMPTIONS], family, address);
}

BG_INLINE int bg_pass_unreadable(bg_context *ctx, struct bg_link_counters *counters)
{
	struct bg_stats *stats = bg_array_at(&bg_stats, 0);

	if (stats)
		stats->unreadable_headers++;
	return bg_finish(counters, 0, bg_frame_length(ctx, 0));
}

/* What the name path needs from the address path. The image is NULL if the packet is done with. */
struct bg_handover {
	const struct bg_image *image;
	__u32 length;
	bg_ruling ruling;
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
	const void *ip = bg_ip_header(ctx, family, offset);
	bool egress = bg_is_egress(), banned;
	bg_outcome far, near;
	bg_ruling ruling = 0;
	__u32 length;

	if (!ip || !image)
		return bg_pass_unreadable(ctx, counters);
	far = bg_find_address(image, family, bg_ip_address(family, ip, egress),
			      &counters->gates[family]);
	near = bg_find_near(image, family, bg_ip_address(family, ip, !egress),
			    &counters->near[family]);
	length = bg_frame_length(ctx, offset + bg_ip_length(family, ip));
	banned = bg_may_be_banned(control, family, ip);
	if (bg_likely(!(far | near) && !banned))
		return bg_leave_addresses(counters, to_names, (struct bg_handover){image, length});
	if (!near && !banned &&
	    bg_is_plain(control, family, ip, far, bg_ip_address(family, ip, egress))) {
		ruling = bg_ruling_enforced(bg_outcome_to(far));
	} else {
		struct bg_packet packet = {
			.source = bg_ip_address(family, ip, false),
			.destination = bg_ip_address(family, ip, true),
			.length = length,
			.network_offset = offset,
			.family = family,
		};

		ruling =
			bg_settle_addresses(ctx, &packet, egress ? near : far, egress ? far : near);
	}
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
	counters = bg_array_at(&bg_link_counts, link.slot * 2 + bg_is_egress());
	if (!counters)
		return BG_RETURN_PASS;
	at = bg_locate_ip(ctx, link.raw_ip);
	if (at == BG_UNREADABLE)
		return bg_pass_unreadable(ctx, counters);
	if (at < 0)
		return bg_finish(counters, 0, bg_frame_length(ctx, 0));
	if (at & BG_IPV6)
		code = bg_filter_ip(ctx, control, counters, BG_IPV6, at >> 1, to_names);
	else
		code = bg_filter_ip(ctx, control, counters, BG_IPV4, at >> 1, to_names);
	if (!handover.image)
		return code;
	return bg_filter_names(ctx, control, handover.image, counters, at, handover.ruling,
			       handover.length);
}
