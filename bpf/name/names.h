/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The name path, for a packet that no address rule drops. */

#include "name/classify.h"
#include "name/name_verdict.h"
#include "quic/quic.h"

/* A round reads at least one byte, and usually up to a name. */
enum { BG_ROUNDS_MAX = 1 << 17 };

/* Reads on to the next name in DNS over UDP. */
BG_INLINE enum bg_progress bg_advance_datagram(bg_context *ctx, struct bg_inspection *inspection)
{
	const struct bg_payload *payload = &inspection->payload;
	int progress;

	if (!inspection->in_dns) {
		struct bg_message *message = &inspection->reader.message;
		__u32 from = inspection->position, size = bg_datagram_size(ctx, payload);

		if (from >= payload->length)
			return BG_DONE;
		inspection->position = from + size;
		message->target_length = bg_min(bg_min(size, payload->length - from), BG_BLOCK);
		if (!bg_load_payload(ctx, payload, from, &message->target, message->target_length))
			return BG_DONE;
	}
	progress = bg_next_dns_name(inspection);
	inspection->is_last = !inspection->in_dns && inspection->position >= payload->length;
	return progress;
}

/* The image stays the one that the packet's addresses were judged by. */
struct bg_name_walk {
	struct bg_name_search search;
	bg_context *ctx;
};

BG_INLINE void bg_lookup_found_name(struct bg_name_walk *walk, struct bg_inspection *inspection)
{
	struct bg_name_stats *stats =
		(void *)walk->search.counts - offsetof(struct bg_name_stats, gate);
	struct bg_message *message = &inspection->reader.message;
	bg_verdict ruling = 0;

	/* No gate knows of single allows, so the question of an answer is always searched. */
	if (inspection->is_hashed ||
	    bg_may_match_name(&walk->search,
			      inspection->kind == BG_MATCH_HTTP ? message->target_length : 0) ||
	    inspection->role == BG_DNS_ASKED)
		ruling = bg_search_keys(&walk->search);
	bg_forget();
	if (bg_unlikely(inspection->role == BG_DNS_ASKED))
		inspection->in_dns &= bg_verdict_action(ruling) != BG_ALLOW;
	else if (!bg_verdict_enforced(ruling) || bg_is_spared(walk->search.control, inspection))
		bg_count_name(stats, inspection, BG_PASS);
	else
		bg_decide_name(bg_ifindex(walk->ctx), inspection, stats, ruling);
	message->host_length = 0;
}

static long bg_walk_to_next_name(__u32 round, void *context)
{
	struct bg_name_walk *walk = context;
	struct bg_inspection *inspection =
		(void *)walk->search.query - offsetof(struct bg_inspection, query);
	int progress = BG_JUDGE_NAME;

	if (!inspection->is_hashed)
		progress = inspection->payload.packet.protocol == IPPROTO_TCP
				   ? bg_advance_segment(walk->ctx, inspection)
				   : bg_advance_datagram(walk->ctx, inspection);
	if (progress == BG_DONE)
		return true;
	bg_forget();
	if (progress == BG_JUDGE_NAME)
		bg_lookup_found_name(walk, inspection);
	return bg_within(inspection->is_last | inspection->is_hashed, 2);
}

/* Leaves the outcome in the payload. */
BG_INLINE void bg_lookup_names(bg_context *ctx, const struct bg_control *control,
			       const struct bg_image *image, struct bg_inspection *inspection,
			       bool glanced)
{
	struct bg_name_stats *stats = bg_array_at(&bg_n_stats, 0);
	struct bg_name_search search;
	struct bg_name_walk walk;

	if (!stats)
		return;
	search = (struct bg_name_search){image,
					 control,
					 BG_OVERLAY_BANS,
					 BG_OVERLAY_EXEMPTIONS,
					 &inspection->reader.message,
					 &inspection->query,
					 &stats->gate};
	inspection->role = BG_DNS_NOTHING;
	inspection->is_hashed = glanced && inspection->kind == BG_MATCH_DNS;
	/* A glance does not look at the path, so to the gates a request has some path. */
	inspection->query.path_length = inspection->kind == BG_MATCH_HTTP ? BG_URL_MAX : 0;
	if (glanced && bg_likely(bg_gates_clear_name(&search))) {
		bg_count_name(stats, inspection, BG_PASS);
		if (inspection->kind != BG_MATCH_DNS && inspection->payload.flow_slot != BG_NO_FLOW)
			bg_pass_glanced(inspection);
		return;
	}
	if (inspection->payload.packet.protocol == IPPROTO_TCP && !bg_open_segment(ctx, inspection))
		return;
	walk = (struct bg_name_walk){search, ctx};
	bg_repeat(BG_ROUNDS_MAX, bg_walk_to_next_name, &walk);
}

/* `at` is from bg_locate_ip(). Counts the packet and returns the hook's return code. */
BG_INLINE int bg_filter_names(bg_context *ctx, const struct bg_control *control,
			      const struct bg_image *image, struct bg_link_counters *counters,
			      int at, bg_verdict on_addresses, __u32 length)
{
	struct bg_inspection *inspection = bg_array_at(&bg_n_inspection, 0);
	bg_verdict ruling;
	int triage;

	if (!inspection)
		return bg_finish(counters, on_addresses, length);
	inspection->on_addresses = on_addresses;
	triage = bg_classify(ctx, inspection, at, length);
	if (triage == BG_NO_NAME)
		return bg_finish(counters, inspection->on_addresses, length);
	if (triage == BG_IS_QUIC)
		return bg_filter_quic(ctx, &inspection->payload.packet, counters,
				      inspection->on_addresses);
	bg_lookup_names(ctx, control, image, inspection, triage == BG_GLANCED);
	if (bg_likely(!inspection->payload.ruling))
		return bg_finish(counters, inspection->on_addresses, length);
	ruling = bg_verdict_max(bg_unless_paused(control, inspection->payload.ruling),
				inspection->on_addresses);
	if (bg_finish(counters, ruling, length) == BG_RETURN_PASS)
		return BG_RETURN_PASS;
	return bg_verdict_is_silent(ruling) ? BG_RETURN_DROP
					    : bg_refuse(ctx, &inspection->payload.packet);
}
