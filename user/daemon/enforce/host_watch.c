/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/host_watch.h"

#include "base/clock.h"

/* A router's full table takes long to read, and gets at most this share of the loop's time. */
enum { ROUTE_TIME_SHARE = 20 };

struct host_watch {
	struct bg_exemptions *exemptions;
	struct bg_attacher *attacher;
	struct mnl_socket *socket;
	struct event *route_timer;
	int64_t route_cost_us;
};

static void read_routes(bg_unused int fd, bg_unused short events, void *context)
{
	struct host_watch *watch = context;
	int64_t started = bg_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	bg_exemptions_update(watch->exemptions, BG_NETLINK_ROUTES);
	watch->route_cost_us = (bg_clock_ns(CLOCK_THREAD_CPUTIME_ID) - started) / 1000;
}

static void read_events(bg_unused int fd, bg_unused short events, void *context)
{
	struct host_watch *watch = context;
	unsigned int changes = bg_netlink_events(watch->socket);
	int64_t wait_us = watch->route_cost_us * ROUTE_TIME_SHARE;

	if (changes & BG_NETLINK_ADDRESSES)
		bg_exemptions_update(watch->exemptions, BG_NETLINK_ADDRESSES);
	if (changes & BG_NETLINK_ROUTES && !evtimer_pending(watch->route_timer, NULL))
		evtimer_add(watch->route_timer,
			    (&(struct timeval){wait_us / 1000000, wait_us % 1000000}));
	if (changes & (BG_NETLINK_LINKS | BG_NETLINK_TC))
		bg_links_sync(watch->attacher,
			      changes & BG_NETLINK_TC ? BG_CHECK_FILTERS | BG_CHECK_TCX : 0);
}

int bg_host_watch_new(struct bg_core *core, struct bg_exemptions *exemptions,
		      struct bg_attacher *attacher, struct bg_error *err)
{
	static const struct bg_module module;
	struct host_watch *watch = bg_part_new(core, &module, sizeof(*watch));
	struct event *readable;
	int rc = watch ? bg_host_watch(&watch->socket, err) : bg_fail_memory(err);

	if (rc)
		return rc;
	watch->exemptions = exemptions;
	watch->attacher = attacher;
	watch->route_timer = evtimer_new(core->loop.base, read_routes, watch);
	readable = event_new(core->loop.base, mnl_socket_get_fd(watch->socket),
			     EV_READ | EV_PERSIST, read_events, watch);
	if (!watch->route_timer || !readable || event_add(readable, NULL))
		return bg_fail_memory(err);
	/* Anything may have changed while the image was being built. */
	bg_exemptions_update(exemptions, ~0U);
	bg_links_sync(attacher, BG_CHECK_FILTERS);
	return 0;
}
