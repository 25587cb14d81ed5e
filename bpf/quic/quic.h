/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * QUIC handshakes wait for the daemon, which alone can decrypt the hello. docs/quic.md has the
 * rules. Only long headers are looked at, so established and migrated connections are untouched.
 *
 * For UDP whose payload passes bg_quic_version(), and that no address rule drops, the caller
 * returns bg_filter_quic(), which does the counting too.
 */

#include "quic/quic_datagram.h"
#include "report.h"

struct bg_quic_flow {
	/* Digests: the destination of the client's first Initial, and the server's own id. */
	__u64 first_id, server_id;
	/* When the handshake started, which is also its name. */
	__u64 handshake;
	/* The handshake that `ruling` is about. The flow waits while that is another. */
	__u64 judged;
	bg_verdict ruling;
	/* Whether the daemon still wants Initials, having read none so far. */
	__u8 opaque;
	__u8 zero[5];
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 8192);
	__type(key, struct bg_quic_key);
	__type(value, struct bg_quic_flow);
} bg_n_quic_flows SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct bg_quic_service);
} bg_n_quic_serve SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct bg_quic_stats);
} bg_n_quic_stats SEC(".maps");

/* What becomes of a datagram is an enforced ruling, or one of these. */
enum { BG_QUIC_WAITS = -1, BG_QUIC_UNJUDGED = -2 };

#define bg_quic_count(counter)                                                  \
	({                                                                      \
		struct bg_quic_stats *stats = bg_array_at(&bg_n_quic_stats, 0); \
		if (stats)                                                      \
			stats->counter++;                                       \
	})

BG_INLINE bg_verdict bg_quic_verdict_now(bg_verdict ruling)
{
	const struct bg_control *control = bg_array_at(&bg_control, 0);

	return control ? bg_unless_paused(control, ruling) : 0;
}

/* Whether any name would be dropped now. Otherwise nothing has to wait. */
BG_GLOBAL int bg_quic_is_enforced(void)
{
	const struct bg_control *control = bg_array_at(&bg_control, 0);
	const struct bg_image *image = bg_current_image();
	bg_verdict drop = bg_verdict_of(BG_DROP, BG_LIST_BANS, false);

	return control && image && (image->names.drops || control->hints[BG_OVERLAY_BANS].names) &&
	       bg_unless_paused(control, drop) == drop;
}

BG_INLINE bool bg_quic_daemon_is_up(void)
{
	const struct bg_quic_service *service = bg_array_at(&bg_n_quic_serve, 0);

	return service && service->alive_until > bpf_ktime_get_ns();
}

BG_INLINE bool bg_quic_will_be_released(const struct bg_quic_datagram *datagram)
{
	const struct bg_quic_service *service = bg_array_at(&bg_n_quic_serve, 0);

#ifdef BG_HOOK_XDP
	return service && service->releases_xdp &&
	       datagram->end - datagram->start <= BG_QUIC_UNSEGMENTED_MAX;
#else
	return service && service->releases_tc &&
	       bg_quic_frame_length(datagram) <= BG_QUIC_FRAME_MAX;
#endif
}

/* The fate of a datagram that the daemon cannot be asked about. */
BG_GLOBAL int bg_quic_do_without(struct bg_quic_flow *flow, __u32 overloaded)
{
	const struct bg_quic_service *service = bg_array_at(&bg_n_quic_serve, 0);
	bool drop = service && !service->pass_when_down && bg_quic_is_enforced();
	struct bg_quic_stats *stats = bg_array_at(&bg_n_quic_stats, 0);

	if (stats && overloaded)
		++*(drop ? &stats->overload_dropped : &stats->overload_passed);
	else if (stats)
		++*(drop ? &stats->down_dropped : &stats->down_passed);
	if (drop || !flow)
		return BG_QUIC_UNJUDGED;
	/* The daemon may never have the whole hello, so the rest must not wait for it. */
	flow->opaque = true;
	flow->judged = flow->handshake;
	return 0;
}

/* Copies a datagram of a handshake that has no verdict yet. */
BG_OUTLINE int bg_quic_ask(bg_context *ctx, const struct bg_packet *packet,
			   const struct bg_quic_datagram *datagram, struct bg_quic_flow *flow,
			   __u32 flags)
{
	if (!bg_quic_daemon_is_up())
		return bg_quic_do_without(flow, false);
	if (!bg_quic_is_enforced())
		flags &= ~BG_QUIC_HELD;
	if (!bg_quic_copy(ctx, packet, datagram, flow->handshake, flags))
		return bg_quic_do_without(flow, true);
	bg_quic_count(copied);
	return flags & BG_QUIC_HELD ? BG_QUIC_WAITS : 0;
}

BG_INLINE __u32 bg_quic_marks(const struct bg_packet *packet, const struct bg_address *address)
{
	return bg_overlay_find_address(BG_OVERLAY_EXEMPTIONS, packet->family, address, NULL);
}

/* Exempt clients, and visitors of this host's own servers. */
BG_INLINE bool bg_quic_is_exempt(const struct bg_packet *packet)
{
	return bg_quic_marks(packet, &packet->source) & BG_IS_NAME_EXEMPT ||
	       bg_quic_marks(packet, &packet->destination) & BG_IS_OWN;
}

BG_INLINE bool bg_quic_is_only_initials(const struct bg_quic_datagram *datagram)
{
	return datagram->types == 1 << BG_QUIC_INITIAL;
}

/* Whether it could be a client's first word. Handshake packets only ever follow. */
BG_INLINE bool bg_quic_may_start(const struct bg_quic_datagram *datagram)
{
	if (datagram->first_type == BG_QUIC_EARLY_DATA)
		return true;
	return datagram->first_type == BG_QUIC_INITIAL &&
	       !(datagram->types & 1 << BG_QUIC_HANDSHAKE) &&
	       datagram->end - datagram->start >= BG_QUIC_DATAGRAM_MIN;
}

BG_INLINE bool bg_quic_is_known(const struct bg_quic_flow *flow,
				const struct bg_quic_datagram *datagram)
{
	if (datagram->destination_id == flow->first_id)
		return bpf_ktime_get_ns() - flow->handshake < BG_QUIC_VERDICT_NS;
	return datagram->destination_id == flow->server_id;
}

/* An exempt flow is kept too, so that its server's Initials are not taken for a client's. */
BG_GLOBAL int bg_quic_start(__u32 exempt)
{
	const struct bg_quic_datagram *datagram = bg_array_at(&bg_n_quic_work, 0);
	struct bg_quic_flow flow = {.handshake = bpf_ktime_get_ns()};

	if (!datagram)
		return 0;
	flow.first_id = datagram->destination_id;
	if (exempt)
		flow.judged = flow.handshake;
	return bpf_map_update_elem(&bg_n_quic_flows, &datagram->key, &flow, BPF_ANY);
}

/* The flow, for reading its verdict, or NULL if it has none yet. */
BG_INLINE const struct bg_quic_flow *bg_quic_if_judged(const struct bg_quic_flow *flow)
{
	__u64 judged = bg_read_once(flow->judged);

	return judged == flow->handshake ? bg_after(judged, flow) : NULL;
}

/* A flag was counted when the hello was judged, so only a drop is left to enforce. */
BG_INLINE bg_verdict bg_quic_drop_of(const struct bg_quic_flow *flow)
{
	bg_verdict ruling = bg_quic_verdict_now(bg_read_once(flow->ruling));

	return bg_verdict_action(ruling) == BG_DROP ? ruling : 0;
}

BG_INLINE int bg_quic_from_client(bg_context *ctx, const struct bg_packet *packet,
				  const struct bg_quic_datagram *datagram,
				  struct bg_quic_flow *flow)
{
	const struct bg_quic_flow *judged = bg_quic_if_judged(flow);
	bg_verdict drop;

	if (!judged) {
		int fate = bg_quic_ask(ctx, packet, datagram, flow,
				       bg_quic_is_only_initials(datagram) ? 0 : BG_QUIC_HELD);

		/* Early data is soon sent again, but a lost Initial costs a timeout. */
		if (fate == BG_QUIC_WAITS && !bg_quic_will_be_released(datagram) &&
		    bg_quic_spoil_rest(ctx, datagram))
			return 0;
		return fate;
	}
	drop = bg_quic_drop_of(judged);
	/* A client that is still talking has missed the refusal, so the daemon repeats it. */
	if ((judged->opaque || (drop && !bg_verdict_is_silent(drop))) &&
	    datagram->first_type == BG_QUIC_INITIAL && bg_quic_daemon_is_up())
		bg_quic_copy(ctx, packet, datagram, flow->handshake, 0);
	return drop;
}

/*
 * The server's hello waits too, because a client that has read it no longer listens to a refusal.
 * Acknowledgements, Retries and the refusal itself are small, and always pass.
 */
BG_INLINE int bg_quic_from_server(bg_context *ctx, const struct bg_packet *packet,
				  const struct bg_quic_datagram *datagram,
				  struct bg_quic_flow *flow)
{
	bool hello = datagram->types & 1 << BG_QUIC_HANDSHAKE ||
		     datagram->end - datagram->start >= BG_QUIC_DATAGRAM_MIN;
	const struct bg_quic_flow *judged = bg_quic_if_judged(flow);
	bg_verdict drop;

	if (datagram->first_type == BG_QUIC_RETRY)
		return 0;
	drop = judged ? bg_quic_drop_of(judged) : 0;
	if (drop)
		return hello ? drop : 0;
	flow->server_id = datagram->source_id;
	if (judged)
		return 0;
	return bg_quic_ask(
		ctx, packet, datagram, flow,
		BG_QUIC_FROM_SERVER |
			(hello && bg_quic_will_be_released(datagram) ? BG_QUIC_HELD : 0));
}

BG_OUTLINE int bg_quic_decide(bg_context *ctx, const struct bg_packet *packet)
{
	struct bg_quic_datagram *datagram = bg_array_at(&bg_n_quic_work, 0);
	const struct bg_control *control = bg_array_at(&bg_control, 0);
	struct bg_quic_flow *flow;

	if (!datagram || !control)
		return 0;
	if (packet->fragment != BG_WHOLE) {
		bg_quic_count(fragmented);
		return 0;
	}
	if (!bg_quic_read_datagram(ctx, packet, datagram, control->secret[0])) {
		bg_quic_count(malformed);
		return 0;
	}
	flow = bpf_map_lookup_elem(&bg_n_quic_flows, &datagram->key);
	if (!flow) {
		flow = bpf_map_lookup_elem(&bg_n_quic_flows, &datagram->reverse);
		if (flow)
			return bg_quic_from_server(ctx, packet, datagram, flow);
	}
	if (bg_quic_may_start(datagram) && !(flow && bg_quic_is_known(flow, datagram))) {
		bg_quic_start(bg_quic_is_exempt(packet));
		flow = bpf_map_lookup_elem(&bg_n_quic_flows, &datagram->key);
	}
	return flow ? bg_quic_from_client(ctx, packet, datagram, flow) : 0;
}

/* `on_addresses` is the packet's enforced ruling so far. Returns the hook's return code. */
BG_INLINE int bg_filter_quic(bg_context *ctx, const struct bg_packet *packet,
			     struct bg_link_counters *counters, __u32 on_addresses)
{
	int fate;

#ifndef BG_HOOK_XDP
	if (bg_is_egress()) {
		const struct bg_quic_service *service = bg_array_at(&bg_n_quic_serve, 0);
		__u64 sender = bpf_get_socket_cookie(ctx);

		if (service && sender && sender == service->inward_socket)
			return bg_send_back(ctx);
		if (service && sender && sender == service->outward_socket)
			return bg_finish(counters, on_addresses, packet->length);
	}
#endif
	fate = bg_quic_decide(ctx, packet);
	if (fate >= 0)
		return bg_finish(counters, bg_verdict_max(fate, on_addresses), packet->length);
	/* One that waits is counted on its link when it is sent on. */
	if (fate == BG_QUIC_WAITS)
		bg_quic_count(held);
	else
		bg_count(&counters->verdicts[BG_DROP], packet->length);
	return BG_RETURN_DROP;
}
