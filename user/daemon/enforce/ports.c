/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/ports.h"

#include "base/log.h"
#include "host/flowtables.h"
#include "kernel/port_shares.h"

enum { RETRY_SECONDS = 10 };

const struct bg_attachment *bg_ports_find(const struct bg_ports *ports, int ifindex)
{
	return bg_attachments_find(&ports->attachments, ifindex);
}

bool bg_ports_are_current(const struct bg_ports *ports, const struct bg_datapath *datapath)
{
	bg_array_each(port, &ports->attachments)
		if (ports->attached_datapath != datapath || bg_attachment_is_outdated(port))
			return false;
	return true;
}

void bg_bypass_describe(struct bg_error *out, const struct bg_link *port, const char *cause)
{
	bg_error_set(out, "a flowtable on %s takes packets past it, and %s", port->name, cause);
}

static bool is_attached(const struct bg_link *link, void *attachments)
{
	return bg_attachments_find(attachments, link->index);
}

static bool is_in_use(const bg_bypasses *bypasses, int ifindex)
{
	bg_array_each(way, bypasses)
		if (!way->obstacle && way->share.ifindex == (uint32_t)ifindex)
			return true;
	return false;
}

/* A port that has since been attached in its own right keeps its hooks. */
static void release_unused(struct bg_ports *ports, struct bg_datapath *datapath,
			   const bg_bypasses *bypasses, const bg_attachments *attachments)
{
	struct bg_control *control = bg_datapath_control(datapath);
	size_t kept = 0;

	bg_array_each(port, &ports->attachments) {
		struct bg_link_entry *entry = bg_link_table_find(control, port->link.index);
		struct bg_error ignored;

		if (is_in_use(bypasses, port->link.index)) {
			ports->attachments.items[kept++] = *port;
		} else if (!bg_attachments_find(attachments, port->link.index)) {
			bg_hooks_detach(control->instance, port->link.index, &ignored);
			if (entry)
				bg_link_table_clear(entry);
		}
	}
	ports->attachments.count = kept;
}

/* Returns what keeps the port from filtering, or NULL. */
static const char *use_port(struct bg_ports *ports, struct bg_datapath *datapath,
			    const struct bg_link *link)
{
	struct bg_attachment *port = bg_attachments_find(&ports->attachments, link->index);

	if (!port) {
		if (!bg_array_push(&ports->attachments,
				   (struct bg_attachment){*link, BG_MODE_TC, .stale = true}))
			return "memory has run out";
		port = &ports->attachments.items[ports->attachments.count - 1];
	}
	if (port->stale || !bg_hooks_are_intact(datapath, port, BG_CHECK_ALL)) {
		if (!bg_link_table_set(
			    bg_datapath_control(datapath),
			    (struct bg_link_entry){link->index, 0, link->framing, BG_LINK_PORT}))
			return "too many interfaces are attached";
		bg_hooks_attach(datapath, port);
		port->stale = false;
		port->retry_in = port->problem[0] ? RETRY_SECONDS : 0;
	}
	return port->problem[0] ? port->problem : NULL;
}

static void close_bypass(struct bg_ports *ports, struct bg_datapath *datapath,
			 const struct bg_bypass *way, const struct bg_link *port,
			 struct bg_attachment *upper)
{
	struct bg_error err, description;
	const char *cause = way->obstacle;

	if (!cause) {
		bg_link_table_flag(bg_datapath_control(datapath), way->upper, BG_LINK_ABOVE_PORT,
				   true);
		cause = bg_port_share_add(datapath, way->share, upper->slot, &err)
				? err.message
				: use_port(ports, datapath, port);
	}
	if (!cause || upper->bypass[0])
		return;
	bg_bypass_describe(&description, port, cause);
	bg_copy_string(upper->bypass, description.message);
}

static bool is_wanted_share(const struct bg_port_share *share, bg_unused uint32_t slot,
			    const void *bypasses)
{
	bg_array_each(way, (const bg_bypasses *)bypasses)
		if (!way->obstacle && !memcmp(&way->share, share, sizeof(*share)))
			return true;
	return false;
}

static bool is_bypassed(const bg_bypasses *bypasses, int ifindex)
{
	bg_array_each(way, bypasses)
		if (way->upper == ifindex)
			return true;
	return false;
}

void bg_ports_sync(struct bg_ports *ports, struct bg_datapath *datapath, const bg_links *links,
		   bg_attachments *attachments)
{
	bg_autoarray bg_bypasses bypasses = {0};
	struct bg_error err;

	ports->known_devices.count = 0;
	if (bg_host_flowtable_devices(&ports->known_devices, &err) ||
	    bg_host_bypasses(&bypasses, links, &ports->known_devices, is_attached, attachments,
			     &err)) {
		bg_log("%s", err.message);
		return;
	}
	bg_array_each(port, &ports->attachments)
		port->stale |= ports->attached_datapath != datapath;
	ports->attached_datapath = datapath;
	bg_array_each(attachment, attachments)
		attachment->bypass[0] = '\0';
	bg_array_each(way, &bypasses)
		close_bypass(ports, datapath, way, bg_links_find(links, way->share.ifindex),
			     bg_attachments_find(attachments, way->upper));
	release_unused(ports, datapath, &bypasses, attachments);
	bg_port_shares_keep(datapath, is_wanted_share, &bypasses);
	bg_array_each(attachment, attachments)
		if (!is_bypassed(&bypasses, attachment->link.index))
			bg_link_table_flag(bg_datapath_control(datapath), attachment->link.index,
					   BG_LINK_ABOVE_PORT, false);
}

/* Listening to nftables would make the kernel announce every element of everyone's sets. */
bool bg_ports_are_stale(const struct bg_ports *ports, const struct bg_datapath *datapath,
			unsigned int kinds)
{
	bg_autoarray bg_flowtable_devices devices = {0};
	struct bg_error ignored;

	bg_array_each(port, &ports->attachments)
		if (port->stale || ports->attached_datapath != datapath ||
		    !bg_hooks_are_intact(datapath, port, kinds))
			return true;
	return kinds & BG_CHECK_FLOWTABLES && !bg_host_flowtable_devices(&devices, &ignored) &&
	       (devices.count != ports->known_devices.count ||
		(devices.count && memcmp(devices.items, ports->known_devices.items,
					 devices.count * sizeof(*devices.items)) != 0));
}

void bg_ports_tick(struct bg_ports *ports)
{
	bg_array_each(port, &ports->attachments)
		port->stale |= port->retry_in && !--port->retry_in;
}
