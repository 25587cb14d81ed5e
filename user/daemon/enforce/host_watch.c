/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Passes the kernel's news of links, addresses and routes on to those who act on it. */

#include "base/clock.h"
#include "daemon/enforce/exemptions.h"
#include "daemon/enforce/links.h"

/* A router's full table takes long to read, and gets at most this share of the loop's time. */
enum { ROUTE_TIME_SHARE = 20 };

static struct mnl_socket *watch;
static struct event *route_timer;
static int64_t route_cost_us;

static void read_routes(bg_unused int fd, bg_unused short events, void *daemon)
{
	int64_t started = bg_clock_ns(CLOCK_THREAD_CPUTIME_ID);

	bg_exemptions_update(daemon, BG_NETLINK_ROUTES);
	route_cost_us = (bg_clock_ns(CLOCK_THREAD_CPUTIME_ID) - started) / 1000;
}

static void read_news(bg_unused int fd, bg_unused short events, void *daemon)
{
	unsigned int news = bg_netlink_events(watch);
	int64_t wait_us = route_cost_us * ROUTE_TIME_SHARE;

	if (news & BG_NETLINK_ADDRESSES)
		bg_exemptions_update(daemon, BG_NETLINK_ADDRESSES);
	if (news & BG_NETLINK_ROUTES && !evtimer_pending(route_timer, NULL))
		evtimer_add(route_timer, (&(struct timeval){wait_us / 1000000, wait_us % 1000000}));
	if (news & (BG_NETLINK_LINKS | BG_NETLINK_TC))
		bg_links_sync(daemon, news & BG_NETLINK_TC ? BG_CHECK_FILTERS | BG_CHECK_TCX : 0);
}

static int start(struct bg_daemon *daemon, struct bg_error *err)
{
	struct event *readable;
	int rc = bg_host_watch(&watch, err);

	if (rc)
		return rc;
	route_timer = evtimer_new(daemon->loop, read_routes, daemon);
	readable = event_new(daemon->loop, mnl_socket_get_fd(watch), EV_READ | EV_PERSIST,
			     read_news, daemon);
	if (!route_timer || !readable || event_add(readable, NULL))
		return bg_fail_memory(err);
	/* Anything may have changed while the image was being built. */
	bg_exemptions_update(daemon, ~0U);
	bg_links_sync(daemon, BG_CHECK_FILTERS);
	return 0;
}

const struct bg_module bg_host_watch_module = {.start = start};
