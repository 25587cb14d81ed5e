/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Keeps the programs on the links that interfaces.h asks for. */

#include "daemon/enforce/active.h"
#include "daemon/enforce/interfaces.h"
#include "daemon/enforce/ports.h"

struct bg_attacher {
	struct bg_core *core;
	struct bg_active *active;
	struct bg_interfaces interfaces;
	bg_attachments attachments;
	struct bg_ports ports;

	struct bg_gate_counts retired_counts[BG_FAMILIES];
	const struct bg_datapath *attached_datapath;
	bool is_sync_overdue;
	int free_images_in;
};

/* `patterns` are the -i options, which are remembered as `attach` would. */
int bg_attacher_new(struct bg_attacher **attacher, struct bg_core *core, struct bg_active *active,
		    const bg_strings *patterns, enum bg_mode default_mode, struct bg_error *err);
/* Replaces and stores what `attach` has asked for. It takes `remembered` over. */
void bg_links_remember(struct bg_attacher *attacher, json_t *remembered);

/* Follows the host's links and what is asked for, and mends hooks of those enum bg_hook_kinds. */
void bg_links_sync(struct bg_attacher *attacher, unsigned int kinds);
/* The operator asks for these links, so the next sync tries XDP even where it was refused. */
void bg_links_forget_refusals(struct bg_attacher *attacher, const char *pattern);
/* Only the mending, which is much cheaper. */
void bg_links_mend(struct bg_attacher *attacher, unsigned int kinds);
/* Fails if some link still runs the programs of an earlier version. */
int bg_links_check_current(const struct bg_attacher *attacher, struct bg_error *err);
/* The gates' counts over all links, including those that are gone. */
struct bg_gate_counts bg_links_gate_counts(const struct bg_attacher *attacher,
					   enum bg_family family);
struct bg_link_counters bg_links_counters(const struct bg_attacher *attacher, uint16_t slot,
					  bool egress);
