/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * Classic tc filters, for kernels without tcx. They run by priority, and within a priority the
 * newest runs first. A priority holds filters of one kind and one protocol.
 */

#include <bpf/libbpf.h>
#include <linux/pkt_sched.h>

#include "base/scope.h"
#include "base/text.h"
#include "host/tc.h"
#include "kernel/program.h"
#include "kernel/tc.h"

/* A handle is a mark, two flags and part of the instance. */
#define HANDLE_MARK 0x80000000U
enum {
	/* The clsact qdisc was added for this filter, and goes when nobody else has used it. */
	HANDLE_OWNS_QDISC = 1 << 29,
	/* Alternates, so that a filter that moves forward is added before the old one goes. */
	HANDLE_PARITY = 1 << 28,
	HANDLE_INSTANCE = HANDLE_PARITY - 1,
};

/* Where one direction's filters are. */
struct site {
	enum bg_tc_place place;
	struct bpf_tc_hook hook;
	bg_tc_filters filters;
	const struct bg_tc_filter *ours, *ahead;
};

static void release_site(struct site *site)
{
	free(site->filters.items);
}

static bool is_ours(const struct bg_tc_filter *filter, uint64_t instance)
{
	return !strcmp(filter->kind, "bpf") &&
	       (filter->handle & ~(HANDLE_OWNS_QDISC | HANDLE_PARITY)) ==
		       (HANDLE_MARK | (instance & HANDLE_INSTANCE));
}

static bool is_stranger(const struct bg_tc_filter *filter)
{
	return filter->handle && !bg_is_our_program_name(filter->name);
}

static int read_site(struct site *site, uint64_t instance, int ifindex, enum bg_tc_place place,
		     uint32_t parent, struct bg_error *err)
{
	int rc;

	*site = (struct site){place, {sizeof(site->hook), ifindex, BPF_TC_CUSTOM, parent}};
	rc = place ? bg_host_tc_filters(&site->filters, ifindex, parent, err) : 0;
	bg_array_each(filter, &site->filters) {
		if (!site->ours && is_ours(filter, instance))
			site->ours = filter;
		if (!site->ours && !site->ahead && is_stranger(filter))
			site->ahead = filter;
	}
	return rc;
}

/*
 * These qdiscs drop what a filter shoots, and classify as before what it lets by. Only cake asks
 * its filters about every packet.
 */
static int read_shaper(struct site *site, uint64_t instance, int ifindex, struct bg_error *err)
{
	struct bg_qdisc root = bg_host_qdisc(ifindex, TC_H_ROOT);
	bool usable = root.handle && bg_words_include("cake htb hfsc prio", root.kind);

	return read_site(site, instance, ifindex, usable ? BG_TC_SHAPER : BG_TC_NONE, root.handle,
			 err);
}

static int read_hook(struct site *site, uint64_t instance, int ifindex, enum bg_hook hook,
		     struct bg_error *err)
{
	struct bg_qdisc qdisc = bg_host_qdisc(ifindex, TC_H_INGRESS);
	bool egress = hook == BG_HOOK_TC_EGRESS;

	if (egress && strcmp(qdisc.kind, "clsact") != 0)
		return read_shaper(site, instance, ifindex, err);
	return read_site(site, instance, ifindex, qdisc.kind[0] ? BG_TC_FILTER : BG_TC_NONE,
			 TC_H_MAKE(TC_H_CLSACT, egress ? TC_H_MIN_EGRESS : TC_H_MIN_INGRESS), err);
}

struct bg_tc_state bg_tc_filter_find(uint64_t instance, int ifindex, enum bg_hook hook)
{
	bg_scoped(release_site) struct site site = {0};
	struct bg_tc_state state = {BG_TC_NONE};
	struct bg_error ignored;

	read_hook(&site, instance, ifindex, hook, &ignored);
	if (site.ours)
		state.place = site.place;
	if (site.ahead)
		snprintf(state.ahead, sizeof(state.ahead), "a %s filter of priority %u",
			 site.ahead->kind, site.ahead->priority);
	else if (state.place == BG_TC_SHAPER &&
		 strcmp(bg_host_qdisc(ifindex, TC_H_ROOT).kind, "cake") != 0)
		bg_copy_string(state.ahead,
			       "the shaper's own choice of a class by packet priority");
	return state;
}

/* Removes those of ours that were there when the site was read, except the one with that handle. */
static int remove_all_but(const struct site *site, uint64_t instance, uint32_t kept,
			  struct bg_error *err)
{
	bg_array_each(filter, &site->filters) {
		LIBBPF_OPTS(bpf_tc_opts, options, .handle = filter->handle,
			    .priority = filter->priority);

		if (is_ours(filter, instance) && filter->handle != kept &&
		    bpf_tc_detach(&site->hook, &options))
			return bg_fail_errno(err, "cannot remove the tc filter");
	}
	return 0;
}

static int leave_shaper(uint64_t instance, int ifindex, struct bg_error *err)
{
	bg_scoped(release_site) struct site site = {0};

	return read_shaper(&site, instance, ifindex, err)
		       ?: remove_all_but(&site, instance, 0, err);
}

static uint32_t first_usable_priority(const bg_tc_filters *filters)
{
	uint32_t priority = 1;

	bg_array_each(filter, filters)
		if (filter->priority == priority &&
		    (strcmp(filter->kind, "bpf") != 0 || !filter->sees_every_protocol))
			priority++;
	return priority;
}

/* Whether a new filter at that priority would run before some stranger that now precedes ours. */
static bool would_gain(const struct site *site, uint32_t priority)
{
	for (const struct bg_tc_filter *filter = site->filters.items; filter < site->ours; filter++)
		if (is_stranger(filter) && filter->priority >= priority)
			return true;
	return false;
}

/* The other direction's filter, or another instance's, may be the one that added the qdisc. */
static bool qdisc_is_bloomgates(int ifindex)
{
	for (enum bg_hook hook = BG_HOOK_TC_INGRESS; hook < BG_HOOKS; hook++) {
		bg_scoped(release_site) struct site site = {0};
		struct bg_error ignored;

		read_hook(&site, 0, ifindex, hook, &ignored);
		bg_array_each(filter, &site.filters)
			if (!is_stranger(filter) && filter->handle & HANDLE_OWNS_QDISC)
				return true;
	}
	return false;
}

static struct bpf_tc_hook clsact_of(int ifindex)
{
	LIBBPF_OPTS(bpf_tc_hook, clsact, .ifindex = ifindex,
		    .attach_point = BPF_TC_INGRESS | BPF_TC_EGRESS);

	return clsact;
}

int bg_tc_filter_attach(struct bg_datapath *datapath, int ifindex, enum bg_hook hook,
			struct bg_error *err)
{
	uint64_t instance = bg_datapath_control(datapath)->instance;
	LIBBPF_OPTS(bpf_tc_opts, options, .flags = BPF_TC_F_REPLACE,
		    .prog_fd = bg_datapath_program(datapath, hook, err));
	bg_scoped(release_site) struct site site = {0};
	struct bpf_tc_hook clsact = clsact_of(ifindex);
	int created, rc;

	if (options.prog_fd < 0)
		return options.prog_fd;
	created = bpf_tc_hook_create(&clsact);
	if (created && created != -EEXIST)
		return bg_fail(err, created,
			       "cannot add a clsact qdisc (CONFIG_NET_SCH_INGRESS): %s",
			       strerror(-created));
	rc = read_hook(&site, instance, ifindex, hook, err);
	if (rc)
		return rc;
	if (!site.place)
		return bg_fail(
			err, -EEXIST,
			"its 'ingress' qdisc leaves no place for an egress filter, and this kernel has no tcx: use 'clsact' in its place, or a cake root qdisc");
	options.priority = first_usable_priority(&site.filters);
	options.handle = HANDLE_MARK | HANDLE_PARITY | (instance & HANDLE_INSTANCE);
	if (site.ours && would_gain(&site, options.priority)) {
		options.handle = site.ours->handle ^ HANDLE_PARITY;
	} else if (site.ours) {
		options.handle = site.ours->handle;
		options.priority = site.ours->priority;
	} else if (site.place == BG_TC_FILTER && (!created || qdisc_is_bloomgates(ifindex))) {
		options.handle |= HANDLE_OWNS_QDISC;
	}
	rc = bpf_tc_attach(&site.hook, &options);
	if (rc)
		return bg_fail(err, rc, "cannot add a tc filter%s: %s",
			       rc == -ENOENT ? " (CONFIG_NET_CLS_BPF)" : "", strerror(-rc));
	rc = remove_all_but(&site, instance, options.handle, err);
	if (!rc && hook == BG_HOOK_TC_EGRESS && site.place == BG_TC_FILTER)
		rc = leave_shaper(instance, ifindex, err);
	return rc;
}

static bool has_no_filters(int ifindex, enum bg_hook hook)
{
	bg_scoped(release_site) struct site site = {0};
	struct bg_error ignored;

	return !read_hook(&site, 0, ifindex, hook, &ignored) && !site.filters.count;
}

int bg_tc_filter_detach(uint64_t instance, int ifindex, enum bg_hook hook, struct bg_error *err)
{
	bg_scoped(release_site) struct site site = {0};
	struct bpf_tc_hook clsact = clsact_of(ifindex);
	int rc = read_hook(&site, instance, ifindex, hook, err)
			 ?: remove_all_but(&site, instance, 0, err);

	if (rc || site.place != BG_TC_FILTER)
		return rc;
	/* Left behind, it would keep a shaper from adding its `ingress` qdisc. */
	if (site.ours && site.ours->handle & HANDLE_OWNS_QDISC &&
	    has_no_filters(ifindex, BG_HOOK_TC_INGRESS) &&
	    has_no_filters(ifindex, BG_HOOK_TC_EGRESS))
		bpf_tc_hook_destroy(&clsact);
	return hook == BG_HOOK_TC_EGRESS ? leave_shaper(instance, ifindex, err) : 0;
}
