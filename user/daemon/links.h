/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Keeps the programs on the links that interfaces.h asks for. */

#include "daemon/config.h"
#include "daemon/daemon.h"
#include "host/links.h"
#include "kernel/attach.h"

struct bg_attachment {
	struct bg_link link;
	enum bg_mode wanted;
	/* How ingress is filtered: never auto once `ingress` is set. */
	enum bg_mode mode;
	bool ingress, egress, dispatched;
	/* Its counters, or those of the bond that covers it. */
	uint16_t slot;
	/* The bond that is attached in its place, or 0. */
	int covered_by;
	/* Why it has this mode. */
	char reason[160];
	/* Empty when it filters both ways with the running datapath. */
	char problem[240];
	/* It needs the running datapath's programs. */
	bool stale;
	int retry_in, retry_step;
};

typedef bg_array(struct bg_attachment) bg_attachments;

const bg_attachments *bg_links_attachments(void);
/* With `check_tc`, also puts back tc filters that someone removed. */
void bg_links_sync(struct bg_daemon *daemon, bool check_tc);
/* Fails if some link still runs the programs of an earlier version. */
int bg_links_check_current(struct bg_error *err);
/* The gates' counts over all links, including those that are gone. */
struct bg_gate_counts bg_links_gate_counts(const struct bg_daemon *daemon, enum bg_family family);
struct bg_link_counters bg_links_counters(const struct bg_daemon *daemon, uint16_t slot,
					  bool egress);
