/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Filters on a flowtable's ports for the attached links above them, which its packets skip. */

#include "daemon/enforce/attachments.h"
#include "host/flowtables.h"

/*
 * After any change of the links, the attachments or the flowtables. Adds and removes the
 * attachments of ports, sets `bypass` in the others, and leaves the flowtables' `devices`.
 */
void bg_ports_sync(bg_attachments *attachments, bg_flowtable_devices *devices,
		   struct bg_datapath *datapath, const bg_links *links);
bool bg_flowtables_have_changed(const bg_flowtable_devices *known);

/* Says of the link above that its packets get past it on this port. */
void bg_bypass_describe(struct bg_error *out, const struct bg_link *port, const char *cause);
