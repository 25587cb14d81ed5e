/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Keeps the programs on the links that interfaces.h asks for. */

#include "daemon/daemon.h"
#include "daemon/enforce/hooks.h"

typedef bg_array(struct bg_attachment) bg_attachments;

const bg_attachments *bg_links_attachments(void);
/* NULL if there is none. */
struct bg_attachment *bg_attachments_find(const bg_attachments *attachments, int ifindex);

/* Follows the host's links and what is asked for, and mends hooks of those enum bg_hook_kinds. */
void bg_links_sync(struct bg_daemon *daemon, unsigned int kinds);
/* The operator asks for these links, so the next sync tries XDP even where it was refused. */
void bg_links_forget_refusals(const char *pattern);
/* Only the mending, which is much cheaper. */
void bg_links_mend(struct bg_daemon *daemon, unsigned int kinds);
/* Fails if some link still runs the programs of an earlier version. */
int bg_links_check_current(struct bg_error *err);
/* The gates' counts over all links, including those that are gone. */
struct bg_gate_counts bg_links_gate_counts(const struct bg_daemon *daemon, enum bg_family family);
struct bg_link_counters bg_links_counters(const struct bg_daemon *daemon, uint16_t slot,
					  bool egress);
