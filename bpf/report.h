/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Counters and events. */

#include "packet.h"
#include "tally.h"

/* Every packet leaves through here, with an enforced verdict, and counts for its link. */
BG_INLINE int bg_finish(struct bg_link_counters *link, bg_verdict verdict, __u32 length)
{
	if (bg_verdict_drops(verdict)) {
		bg_count(&link->verdicts[BG_DROP], length);
		return BG_RETURN_DROP;
	}
	bg_count(&link->verdicts[verdict ? BG_FLAG : BG_PASS], length);
	return BG_RETURN_PASS;
}

/* While paused, a drop is only flagged. */
BG_INLINE bg_verdict bg_unless_paused(const struct bg_control *control, bg_verdict verdict)
{
	if (!bg_verdict_drops(verdict) || bg_likely(!control->paused_until) ||
	    control->paused_until <= bg_overlay_now_ms())
		return verdict;
	return bg_verdict_without_drop(verdict);
}

/*
 * Where to count an event, or NULL if there is to be none. The daemon advances the epoch, so
 * the rate limit needs no clock, and stops if the daemon does.
 */
BG_INLINE __u64 *bg_event_rate_limit(const struct bg_control *control)
{
	struct bg_stats *stats;

	if (bg_likely(!control->event_budget))
		return NULL;
	stats = bg_array_at(&bg_stats, 0);
	if (!stats)
		return NULL;
	if (stats->event_epoch != control->event_epoch) {
		stats->event_epoch = control->event_epoch;
		stats->events_in_epoch = 0;
	}
	if (stats->events_in_epoch >= control->event_budget) {
		stats->events_over_budget++;
		return NULL;
	}
	return &stats->events_in_epoch;
}

BG_INLINE bool bg_may_send_event(const struct bg_control *control)
{
	__u64 *sent = bg_event_rate_limit(control);

	if (sent)
		++*sent;
	return sent;
}

BG_INLINE struct bg_event bg_event_of(__u32 ifindex, const struct bg_packet *packet,
				      bg_verdict verdict)
{
	return (struct bg_event){
		.time = bpf_ktime_get_boot_ns(),
		.source = packet->source,
		.destination = packet->destination,
		.ifindex = ifindex,
		.source_port = packet->source_port,
		.destination_port = packet->destination_port,
		.verdict = verdict,
		.family = packet->family,
		.protocol = packet->protocol,
		.egress = bg_is_egress(),
	};
}

/* The daemon polls the ring, so no packet pays for a wake-up. */
BG_INLINE void bg_send_event(struct bg_event *event, __u32 size)
{
	bool failed = bpf_ringbuf_output(&bg_events, event, size, BPF_RB_NO_WAKEUP);
	struct bg_stats *stats = bg_array_at(&bg_stats, 0);

	if (stats && failed)
		stats->events_overflowed++;
	else if (stats)
		stats->events_sent++;
}

BG_GLOBAL int bg_report_address(__u32 ifindex, const struct bg_packet *packet, __u32 verdict,
				__u32 matched_destination)
{
	struct bg_event event;

	if (!packet)
		return 0;
	event = bg_event_of(ifindex, packet, verdict);
	event.matched_destination = matched_destination;
	bg_send_event(&event, sizeof(event));
	return 0;
}
