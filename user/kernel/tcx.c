/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Programs are attached without a BPF link, so they stay when the daemon ends, with no pin. */

#include <bpf/bpf.h>

#include "base/scope.h"
#include "base/text.h"
#include "host/links.h"
#include "kernel/program.h"
#include "kernel/tc.h"

/* The kernel's own names are missing from headers before Linux 6.6. */
enum { TCX_INGRESS = 46, TCX_EGRESS = 47, ATTACH_BEFORE = 1 << 3, CHAIN_MAX = 64 };

struct chain {
	uint32_t ids[CHAIN_MAX], count;
};

static enum bpf_attach_type type_of(enum bg_hook hook)
{
	return (enum bpf_attach_type)(hook == BG_HOOK_TC_EGRESS ? TCX_EGRESS : TCX_INGRESS);
}

static bool read_chain(struct chain *chain, int ifindex, enum bg_hook hook)
{
	LIBBPF_OPTS(bpf_prog_query_opts, query, .prog_ids = chain->ids, .prog_cnt = CHAIN_MAX);
	bool ok = !bpf_prog_query_opts(ifindex, type_of(hook), &query);

	chain->count = ok ? query.prog_cnt : 0;
	return ok;
}

/* Only a definite answer is kept. A kernel without tcx takes the attach type for invalid. */
bool bg_kernel_has_tcx(void)
{
	static _Atomic enum { UNKNOWN, PRESENT, ABSENT } support;

	if (support != UNKNOWN)
		return support == PRESENT;
	if (read_chain(&(struct chain){0}, BG_LOOPBACK_INDEX, BG_HOOK_TC_INGRESS))
		support = PRESENT;
	else if (errno == EINVAL)
		support = ABSENT;
	return support == PRESENT;
}

/* Our first place in the chain, or its length. `ahead` gets the first stranger before it, or 0. */
static uint32_t find_ours(const struct chain *chain, uint64_t instance, uint32_t *ahead)
{
	uint32_t at = 0;

	*ahead = 0;
	for (uint64_t owner;
	     at < chain->count && (owner = bg_program_instance(chain->ids[at])) != instance; at++)
		if (!owner && !*ahead)
			*ahead = chain->ids[at];
	return at;
}

struct bg_tc_state bg_tcx_find(uint64_t instance, int ifindex, enum bg_hook hook)
{
	struct bg_tc_state state = {BG_TC_NONE};
	struct chain chain;
	uint32_t ahead;

	read_chain(&chain, ifindex, hook);
	if (find_ours(&chain, instance, &ahead) < chain.count)
		state.place = BG_TC_TCX;
	if (ahead)
		snprintf(state.ahead, sizeof(state.ahead), "the tcx program '%.20s'",
			 bg_program_describe(ahead).name);
	return state;
}

static int detach_all_but(uint64_t instance, int ifindex, enum bg_hook hook, uint32_t kept,
			  struct bg_error *err)
{
	struct chain chain;

	read_chain(&chain, ifindex, hook);
	for (uint32_t *id = chain.ids; id < chain.ids + chain.count; id++) {
		bg_autoclose int fd = *id != kept && bg_program_instance(*id) == instance
					      ? bpf_prog_get_fd_by_id(*id)
					      : -1;

		if (fd >= 0 && bpf_prog_detach2(fd, ifindex, type_of(hook)))
			return bg_fail_errno(err, "cannot remove the tcx program");
	}
	return 0;
}

int bg_tcx_detach(uint64_t instance, int ifindex, enum bg_hook hook, struct bg_error *err)
{
	return detach_all_but(instance, ifindex, hook, 0, err);
}

int bg_tcx_attach(struct bg_datapath *datapath, int ifindex, enum bg_hook hook,
		  struct bg_error *err)
{
	uint64_t instance = bg_datapath_control(datapath)->instance;
	LIBBPF_OPTS(bpf_prog_attach_opts, options, .flags = ATTACH_BEFORE);
	int program = bg_datapath_program(datapath, hook, err);
	bg_autoclose int old = -1;
	uint32_t at, ahead, present;
	struct chain chain;

	read_chain(&chain, ifindex, hook);
	at = find_ours(&chain, instance, &ahead);
	present = at < chain.count ? chain.ids[at] : 0;
	/* A chain takes a program only once, so a copy of it goes to the front. */
	if (program >= 0 && ahead && present == bg_program_id(program))
		program = bg_datapath_program_copy(datapath, hook, err);
	if (program < 0)
		return program;
	if (present && !ahead) {
		old = bpf_prog_get_fd_by_id(present);
		options.flags = BPF_F_REPLACE;
		options.replace_prog_fd = old;
	}
	if (present != bg_program_id(program) &&
	    bpf_prog_attach_opts(program, ifindex, type_of(hook), &options) && errno != EEXIST)
		return bg_fail_errno(err, "cannot add a tcx program");
	return detach_all_but(instance, ifindex, hook, bg_program_id(program), err);
}
