/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * The daemon hands each name that it decrypts back to the kernel, so QUIC is judged, counted and
 * reported by the same code and tables as every other protocol.
 */

#include "name/name_verdict.h"
#include "quic/quic.h"

/* Not the per-CPU memory of the hooks, because a packet can interrupt this program. */
struct bg_quic_judgement {
	struct bg_quic_finding finding;
	struct bg_message message;
	struct bg_name_query query;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct bg_quic_judgement);
} bg_n_quic_judge SEC(".maps");

BG_INLINE void bg_quic_report(struct bg_quic_judgement *judgement, bg_verdict ruling)
{
	const struct bg_quic_finding *finding = &judgement->finding;
	struct bg_name_query *query = &judgement->query;

	bg_write_host(query, &judgement->message);
	query->event = (struct bg_event){
		.time = bpf_ktime_get_boot_ns(),
		.source = finding->key.client,
		.destination = finding->key.server,
		.ifindex = finding->ifindex,
		.source_port = finding->key.client_port,
		.destination_port = finding->key.server_port,
		.ruling = ruling,
		.key_length = finding->name_length,
		.family = finding->key.family,
		.protocol = IPPROTO_UDP,
		.egress = finding->egress,
		.kind = BG_MATCH_QUIC,
	};
	bg_send_event(&query->event, sizeof(query->event) + bg_within(finding->name_length, 256));
}

/* The hello counts as one packet of its list. Its link has already counted it, as passed. */
BG_INLINE bg_verdict bg_quic_judge_name(struct bg_quic_judgement *judgement,
					struct bg_name_stats *stats)
{
	const struct bg_control *control = bg_array_at(&bg_control, 0);
	const struct bg_image *image = bg_current_image();
	struct bg_name_search search = {image,
					control,
					BG_OVERLAY_BANS,
					BG_OVERLAY_EXEMPTIONS,
					&judgement->message,
					&judgement->query,
					&stats->gate};
	__u32 length = judgement->finding.name_length;
	struct bg_list_counters *list;
	bg_verdict ruling;

	if (!control || !image || !length || length > BG_NAME_MAX)
		return 0;
	for (int i = 0; i < BG_NAME_MAX; i += 8)
		bg_put_word(judgement->message.host + i, bg_word_at(judgement->finding.name + i));
	judgement->message.host_length = length;
	ruling = bg_unless_paused(control, bg_verdict_enforced(bg_search_name(&search, 0)));
	if (!ruling) {
		stats->names[BG_MATCH_QUIC][BG_PASS]++;
		return 0;
	}
	stats->names[BG_MATCH_QUIC][bg_verdict_action(ruling) == BG_DROP ? BG_DROP : BG_FLAG]++;
	list = bg_array_at(&bg_list_counts, bg_verdict_list(ruling));
	if (list)
		bg_count(bg_verdict_action(ruling) == BG_DROP ? &list->dropped : &list->flagged,
			 judgement->finding.frame_length);
	if (bg_may_send_event(control))
		bg_quic_report(judgement, ruling);
	return ruling;
}

/* Never attached. Its name does not start as those of the hooks do, so it is never adopted. */
SEC("tc")
int quic_judge(struct __sk_buff *ctx)
{
	struct bg_quic_judgement *judgement = bg_array_at(&bg_n_quic_judge, 0);
	struct bg_name_stats *stats = bg_array_at(&bg_n_stats, 0);
	const struct bg_quic_finding *finding;
	struct bg_quic_flow *flow;
	bg_verdict ruling;

	if (!judgement || !stats ||
	    !bg_load_bytes(ctx, 0, &judgement->finding, sizeof(judgement->finding)))
		return 0;
	finding = &judgement->finding;
	ruling = finding->outcome == BG_QUIC_NAMED ? bg_quic_judge_name(judgement, stats)
						   : finding->ruling;
	flow = bpf_map_lookup_elem(&bg_n_quic_flows, &finding->key);
	if (!flow || flow->handshake != finding->handshake)
		return ruling;
	/* A daemon that has forgotten a handshake does not undo its verdict. */
	if (finding->outcome == BG_QUIC_OPAQUE && bg_quic_if_judged(flow))
		return flow->ruling | BG_QUIC_APPLIED;
	flow->ruling = ruling;
	flow->opaque = finding->outcome == BG_QUIC_OPAQUE;
	/* A full barrier, so that no hook sees the new name with the old ruling. */
	__sync_lock_test_and_set(&flow->judged, finding->handshake);
	return ruling | BG_QUIC_APPLIED;
}
