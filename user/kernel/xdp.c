/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * A filter is a component of the dispatcher where there can be one. Otherwise the entry program
 * (bpf/entry.bpf.c) is attached directly, and calls it.
 */

#include <bpf/bpf.h>
#include <linux/if_link.h>

#include "base/scope.h"
#include "host/links.h"
#include "kernel/dispatcher.h"
#include "kernel/object.h"
#include "kernel/program.h"
#include "kernel/xdp_refusal.h"

/* Longer than a packet spends between the driver and tc, even in another CPU's backlog. */
enum { QUEUED_PACKETS_US = 20000 };

static const uint32_t only_slot;

/* Whatever is on the link's hook, as if it were ours. */
static struct bg_xdp_state find_occupant(int ifindex)
{
	struct bg_xdp_programs ids = bg_host_xdp_programs(ifindex);
	uint32_t id = ids.native ?: ids.generic;

	if (!id)
		return (struct bg_xdp_state){BG_XDP_NONE};
	return (struct bg_xdp_state){ids.native ? BG_XDP_NATIVE : BG_XDP_GENERIC, .program_id = id,
				     .attached_id = id};
}

struct bg_xdp_state bg_xdp_find(uint64_t instance, int ifindex)
{
	struct bg_xdp_state state = find_occupant(ifindex);

	if (!state.mode || bg_program_instance(state.program_id) == instance)
		return state;
	bg_dispatcher_find(&state, instance, ifindex);
	if (state.dispatched)
		return state;
	return (struct bg_xdp_state){.attached_id = state.attached_id,
				     .is_preceded = state.is_preceded};
}

/* Any other change of a dispatcher's components makes a new dispatcher. */
bool bg_xdp_is_unchanged(const struct bg_xdp_state *was, int ifindex)
{
	return find_occupant(ifindex).attached_id == was->attached_id &&
	       (!was->dispatched || bg_dispatcher_is_pinned(ifindex, was->attached_id));
}

/* Takes the place of `old_id`, or of nothing if that is 0. A `program` of -1 detaches. */
static int set_program(int ifindex, enum bg_xdp_mode mode, uint32_t old_id, int program,
		       struct bg_error *err)
{
	bg_autoclose int old = old_id ? bpf_prog_get_fd_by_id(old_id) : -1;
	LIBBPF_OPTS(bpf_xdp_attach_opts, options, .old_prog_fd = old < 0 ? 0 : old);
	uint32_t flags = (mode == BG_XDP_NATIVE ? XDP_FLAGS_DRV_MODE : XDP_FLAGS_SKB_MODE) |
			 (old < 0 ? XDP_FLAGS_UPDATE_IF_NOEXIST : XDP_FLAGS_REPLACE);
	int rc = bpf_xdp_attach(ifindex, program, flags, &options);

	return rc ? bg_xdp_explain(rc, mode, err) : 0;
}

void bg_xdp_await_queued_packets(void)
{
	usleep(QUEUED_PACKETS_US);
}

bool bg_xdp_entry_is_vacant(const struct bg_datapath *datapath)
{
	return bg_read_once(bg_datapath_entry_state(datapath)->is_vacant);
}

void bg_xdp_entry_release(const struct bg_datapath *datapath)
{
	bpf_map_delete_elem(bg_datapath_map(datapath, "bg_entry_slot"), &only_slot);
}

static int fill_slot(struct bg_datapath *datapath, struct bg_error *err)
{
	struct bg_entry_state *state = bg_datapath_entry_state(datapath);
	int program = bg_datapath_program(datapath, BG_HOOK_XDP, err);

	if (program < 0)
		return program;
	if (bpf_map_update_elem(bg_datapath_map(datapath, "bg_entry_slot"), &only_slot, &program,
				BPF_ANY))
		return bg_fail_errno(err, "cannot give the XDP entry its filter");
	state->instance = bg_datapath_control(datapath)->instance;
	if (bg_xdp_entry_is_vacant(datapath)) {
		bg_xdp_await_queued_packets();
		__atomic_store_n(&state->is_vacant, false, __ATOMIC_RELEASE);
	}
	return 0;
}

static int attach_entry(struct bg_datapath *datapath, int ifindex, enum bg_xdp_mode mode,
			uint32_t old_id, struct bg_error *err)
{
	bg_scoped(bg_object_close) struct bpf_object *object = NULL;
	struct bg_program old = bg_program_describe(old_id);
	struct bpf_program *entry;
	int rc = fill_slot(datapath, err);

	if (rc || (bg_program_is_entry(&old) && bg_datapath_is_bound_to(datapath, old_id)))
		return rc;
	return bg_object_open_entry(&object, &entry, "bg_entry", err)
		       ?: bg_datapath_share_maps(datapath, object, err)
		       ?: bg_object_load(object, err)
		       ?: set_program(ifindex, mode, old_id, bpf_program__fd(entry), err);
}

int bg_xdp_attach(struct bg_datapath *datapath, int ifindex, enum bg_xdp_mode mode,
		  struct bg_error *err)
{
	struct bg_xdp_state ours = bg_xdp_find(bg_datapath_control(datapath)->instance, ifindex);
	struct bg_xdp_state occupant = find_occupant(ifindex);

	if (occupant.mode && occupant.mode != mode)
		return bg_xdp_explain(-EBUSY, mode, err);
	if (ours.dispatched)
		return bg_datapath_is_bound_to(datapath, ours.program_id)
			       ? 0
			       : bg_dispatcher_exchange(datapath, ifindex, err);
	if (!ours.mode && bg_kernel_has_dispatcher())
		return bg_dispatcher_join(datapath, ifindex, mode, err);
	if (!ours.mode && occupant.mode)
		return bg_xdp_explain(-EBUSY, mode, err);
	return attach_entry(datapath, ifindex, mode, ours.program_id, err);
}

int bg_xdp_detach(uint64_t instance, int ifindex, struct bg_error *err)
{
	struct bg_xdp_state ours = bg_xdp_find(instance, ifindex);
	int rc;

	if (!ours.dispatched)
		return ours.mode ? set_program(ifindex, ours.mode, ours.program_id, -1, err) : 0;
	rc = bg_dispatcher_leave(instance, ifindex, err);
	if (find_occupant(ifindex).mode)
		return rc;
	/* libxdp gives up on the pins if a daemon died while it was exchanging them. */
	bg_dispatcher_forget(ifindex, ours.attached_id);
	return 0;
}
