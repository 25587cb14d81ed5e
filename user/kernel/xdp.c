/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <bpf/bpf.h>
#include <linux/if_link.h>
#include <pthread.h>
#include <sched.h>
#include <xdp/libxdp.h>

#include "base/scope.h"
#include "host/links.h"
#include "kernel/attach.h"
#include "kernel/object.h"

/* The dispatcher's limit. */
enum { COMPONENTS_MAX = 10 };

/* The program on a link's hook. */
struct occupant {
	int fd;
	enum bg_xdp_mode mode;
	bool ours;
};

struct dispatcher_call {
	int (*run)(struct dispatcher_call *call);
	struct bg_datapath *datapath;
	uint64_t instance;
	int ifindex;
	enum bg_xdp_mode mode;
	struct bg_error *err;
	int rc;
};

static void release_occupant(struct occupant *occupant)
{
	bg_close(&occupant->fd);
}

static struct occupant find_occupant(uint64_t instance, int ifindex)
{
	struct bg_xdp_programs ids = bg_host_xdp_programs(ifindex);
	struct occupant occupant = {.fd = -1};

	if (!ids.native && !ids.generic)
		return occupant;
	occupant.mode = ids.native ? BG_XDP_NATIVE : BG_XDP_GENERIC;
	occupant.fd = bpf_prog_get_fd_by_id(ids.native ?: ids.generic);
	occupant.ours = bg_program_is_ours(occupant.fd, instance);
	return occupant;
}

/* libxdp will not replace a program that is attached directly. A `program` of -1 detaches. */
static int replace_directly(const struct occupant *old, int ifindex, int program,
			    struct bg_error *err)
{
	LIBBPF_OPTS(bpf_xdp_attach_opts, options, .old_prog_fd = old->fd);
	uint32_t mode = old->mode == BG_XDP_NATIVE ? XDP_FLAGS_DRV_MODE : XDP_FLAGS_SKB_MODE;
	int rc = bpf_xdp_attach(ifindex, program, mode | XDP_FLAGS_REPLACE, &options);

	return rc ? bg_fail(err, rc, "cannot change the XDP program: %s", strerror(-rc)) : 0;
}

static void *run_with_own_descriptors(void *context)
{
	struct dispatcher_call *call = context;

	call->rc = unshare(CLONE_FILES) ? bg_fail_errno(call->err, "cannot call libxdp")
					: call->run(call);
	return NULL;
}

/* libxdp 1.3 leaks descriptors, so it runs in a thread whose descriptor table ends with it. */
static int call_libxdp(struct dispatcher_call *call)
{
	pthread_t thread;
	int rc = pthread_create(&thread, NULL, run_with_own_descriptors, call);

	if (rc)
		return bg_fail(call->err, -rc, "cannot start a thread: %s", strerror(rc));
	pthread_join(thread, NULL);
	return call->rc;
}

static void close_multiprog(struct xdp_multiprog **multiprog)
{
	if (!libxdp_get_error(*multiprog))
		xdp_multiprog__close(*multiprog);
}

static void close_program(struct xdp_program **program)
{
	if (!libxdp_get_error(*program))
		xdp_program__close(*program);
}

/* Our programs in the dispatcher, except the one with id `kept`. */
static size_t find_components(const struct xdp_multiprog *multiprog, uint64_t instance,
			      uint32_t kept, struct xdp_program *found[COMPONENTS_MAX])
{
	size_t count = 0;

	if (libxdp_get_error(multiprog) || xdp_multiprog__is_legacy(multiprog))
		return 0;
	for (struct xdp_program *each = NULL;
	     count < COMPONENTS_MAX && (each = xdp_multiprog__next_prog(each, multiprog));)
		if (xdp_program__id(each) != kept &&
		    bg_program_is_ours(xdp_program__fd(each), instance))
			found[count++] = each;
	return count;
}

static int count_components(struct dispatcher_call *call)
{
	bg_scoped(close_multiprog) struct xdp_multiprog *multiprog =
		xdp_multiprog__get_from_ifindex(call->ifindex);
	struct xdp_program *ours[COMPONENTS_MAX];

	return find_components(multiprog, call->instance, 0, ours);
}

static int detach_all_but(struct dispatcher_call *call, uint32_t kept)
{
	bg_scoped(close_multiprog) struct xdp_multiprog *multiprog =
		xdp_multiprog__get_from_ifindex(call->ifindex);
	struct xdp_program *ours[COMPONENTS_MAX];
	size_t count = find_components(multiprog, call->instance, kept, ours);
	int rc = count ? xdp_program__detach_multi(ours, count, call->ifindex,
						   xdp_multiprog__attach_mode(multiprog), 0)
		       : 0;

	return rc ? bg_fail(call->err, rc, "cannot leave the XDP dispatcher: %s", strerror(-rc))
		  : 0;
}

static int detach_components(struct dispatcher_call *call)
{
	return detach_all_but(call, 0);
}

static int explain_refusal(int rc, enum bg_xdp_mode mode, struct bg_error *err)
{
	if (rc == -EBUSY || rc == -EEXIST)
		return bg_fail(err, -EBUSY, "another program holds the XDP hook");
	if (rc == -EOPNOTSUPP && mode == BG_XDP_NATIVE)
		return bg_fail(err, rc, "the driver has no native XDP");
	if (rc == -ERANGE)
		return bg_fail(err, rc, "the MTU is too large for XDP here");
	return bg_fail(err, rc, "%s XDP was refused: %s",
		       mode == BG_XDP_NATIVE ? "native" : "generic", strerror(-rc));
}

/* libxdp loads the object itself, as a dispatcher component where the kernel allows one. */
static int attach_new(struct dispatcher_call *call)
{
	bg_scoped(bg_object_close) struct bpf_object *object = NULL;
	bg_scoped(close_program) struct xdp_program *program = NULL;
	struct bpf_program *entry;
	int rc = bg_datapath_open_object(call->datapath, BG_HOOK_XDP, &object, &entry, call->err);

	if (rc)
		return rc;
	DECLARE_LIBXDP_OPTS(xdp_program_opts, options, .obj = object,
			    .prog_name = bpf_program__name(entry));
	program = xdp_program__create(&options);
	rc = libxdp_get_error(program) ?: xdp_program__set_xdp_frags_support(program, true);
	if (!rc)
		rc = xdp_program__attach(
			program, call->ifindex,
			call->mode == BG_XDP_NATIVE ? XDP_MODE_NATIVE : XDP_MODE_SKB, 0);
	if (rc)
		return explain_refusal(rc, call->mode, call->err);
	return detach_all_but(call, xdp_program__id(program));
}

/* Its successor can then be loaded ahead of time, as those of the tc programs are. */
static int keep_if_direct(struct bg_datapath *datapath, uint64_t instance, int ifindex)
{
	bg_scoped(release_occupant) struct occupant occupant = find_occupant(instance, ifindex);

	if (occupant.ours)
		bg_datapath_keep_program(datapath, BG_HOOK_XDP, occupant.fd);
	return 0;
}

int bg_xdp_attach(struct bg_datapath *datapath, int ifindex, enum bg_xdp_mode mode,
		  struct bg_error *err)
{
	uint64_t instance = bg_datapath_control(datapath)->instance;
	bg_scoped(release_occupant) struct occupant old = find_occupant(instance, ifindex);
	struct dispatcher_call call = {attach_new, datapath, instance, ifindex, mode, err};
	int program;

	if (old.mode && old.mode != mode)
		return explain_refusal(-EBUSY, mode, err);
	if (!old.ours)
		return call_libxdp(&call) ?: keep_if_direct(datapath, instance, ifindex);
	program = bg_datapath_program(datapath, BG_HOOK_XDP, err);
	return program < 0 ? program : replace_directly(&old, ifindex, program, err);
}

int bg_xdp_detach(uint64_t instance, int ifindex, struct bg_error *err)
{
	bg_scoped(release_occupant) struct occupant old = find_occupant(instance, ifindex);
	struct dispatcher_call call = {detach_components, NULL, instance, ifindex, .err = err};

	if (!old.mode)
		return 0;
	return old.ours ? replace_directly(&old, ifindex, -1, err) : call_libxdp(&call);
}

struct bg_xdp_state bg_xdp_find(uint64_t instance, int ifindex)
{
	bg_scoped(release_occupant) struct occupant occupant = find_occupant(instance, ifindex);
	struct bg_error ignored;
	struct dispatcher_call call = {count_components, NULL, instance, ifindex, .err = &ignored};

	if (occupant.ours)
		return (struct bg_xdp_state){occupant.mode, false};
	if (occupant.mode && call_libxdp(&call) > 0)
		return (struct bg_xdp_state){occupant.mode, true};
	return (struct bg_xdp_state){BG_XDP_NONE};
}
