/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <bpf/libbpf.h>

#include "host/links.h"
#include "kernel/attach.h"

/*
 * A filter ahead of ours could end the chain, so ours goes first. A priority that holds another
 * kind of filter cannot be shared, and then the next one is tried.
 */
enum { PRIORITIES = 8 };

static struct bpf_tc_hook hook_of(int ifindex, enum bg_hook hook)
{
	LIBBPF_OPTS(bpf_tc_hook, tc, .ifindex = ifindex,
		    .attach_point = hook == BG_HOOK_TC_EGRESS ? BPF_TC_EGRESS : BPF_TC_INGRESS);

	return tc;
}

static uint32_t handle_of(uint64_t instance)
{
	return 0xb0000000 | (instance & 0x0fffffff);
}

/* 0 if the instance has no filter there. */
static uint32_t find_priority(uint64_t instance, const struct bpf_tc_hook *tc)
{
	for (uint32_t priority = 1; priority <= PRIORITIES; priority++) {
		LIBBPF_OPTS(bpf_tc_opts, filter, .handle = handle_of(instance),
			    .priority = priority);

		if (!bpf_tc_query(tc, &filter))
			return priority;
	}
	return 0;
}

bool bg_tc_is_attached(uint64_t instance, int ifindex, enum bg_hook hook)
{
	struct bpf_tc_hook tc = hook_of(ifindex, hook);

	return find_priority(instance, &tc);
}

int bg_tc_attach(struct bg_datapath *datapath, int ifindex, enum bg_hook hook, struct bg_error *err)
{
	uint64_t instance = bg_datapath_control(datapath)->instance;
	struct bpf_tc_hook tc = hook_of(ifindex, hook);
	int program = bg_datapath_program(datapath, hook, err), rc;

	if (program < 0)
		return program;
	rc = bpf_tc_hook_create(&tc);
	if (rc == -EEXIST && hook == BG_HOOK_TC_EGRESS && bg_host_has_ingress_qdisc(ifindex))
		return bg_fail(
			err, -EEXIST,
			"its 'ingress' qdisc leaves no place for an egress filter: replace it with 'clsact'");
	if (rc && rc != -EEXIST)
		return bg_fail(err, rc, "cannot add a clsact qdisc: %s", strerror(-rc));
	rc = -EINVAL;
	for (uint32_t priority = find_priority(instance, &tc) ?: 1;
	     rc == -EINVAL && priority <= PRIORITIES; priority++) {
		LIBBPF_OPTS(bpf_tc_opts, filter, .prog_fd = program, .flags = BPF_TC_F_REPLACE,
			    .handle = handle_of(instance), .priority = priority);

		rc = bpf_tc_attach(&tc, &filter);
	}
	return rc ? bg_fail(err, rc, "cannot add a tc filter: %s", strerror(-rc)) : 0;
}

int bg_tc_detach(uint64_t instance, int ifindex, enum bg_hook hook, struct bg_error *err)
{
	struct bpf_tc_hook tc = hook_of(ifindex, hook);
	LIBBPF_OPTS(bpf_tc_opts, filter, .handle = handle_of(instance),
		    .priority = find_priority(instance, &tc));
	int rc = filter.priority ? bpf_tc_detach(&tc, &filter) : 0;

	return rc ? bg_fail(err, rc, "cannot remove the tc filter: %s", strerror(-rc)) : 0;
}
