/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* Filters on a flowtable's ports for the attached links above them, which its packets skip. */

#include "daemon/enforce/hooks.h"
#include "host/flowtables.h"

/* Zero is none. */
struct bg_ports {
	bg_attachments attachments;
	bg_flowtable_devices known_devices;
	const struct bg_datapath *attached_datapath;
};

/* After any change of the links, the attachments or the flowtables. Sets each one's `bypass`. */
void bg_ports_sync(struct bg_ports *ports, struct bg_datapath *datapath, const bg_links *links,
		   bg_attachments *attachments);
/* Whether that is due for a reason that the kernel does not announce as a change of links. */
bool bg_ports_are_stale(const struct bg_ports *ports, const struct bg_datapath *datapath,
			unsigned int kinds);
bool bg_ports_are_current(const struct bg_ports *ports, const struct bg_datapath *datapath);
/* Once a second: makes a port that has a problem due for another try. */
void bg_ports_tick(struct bg_ports *ports);
/* NULL if it is no such port. */
const struct bg_attachment *bg_ports_find(const struct bg_ports *ports, int ifindex);

/* Says of the link above that its packets get past it on this port. */
void bg_bypass_describe(struct bg_error *out, const struct bg_link *port, const char *cause);
