/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/interfaces.h"

#include <fnmatch.h>

#include "base/log.h"
#include "daemon/core/metrics.h"
#include "daemon/core/status.h"
#include "daemon/enforce/links.h"
#include "daemon/enforce/lockout.h"
#include "http/http.h"
#include "kernel/port_shares.h"

/* Modes by name or pattern. The mode "off" takes one link out of a pattern. */
static json_t *remembered, *from_command_line;
static const char *fallback_mode = "auto";

static bool matches(const char *pattern, const char *name)
{
	return !strcmp(pattern, name) || !fnmatch(pattern, name, 0);
}

static bool is_off(const json_t *mode)
{
	return !strcmp(json_string_value(mode) ?: "", "off");
}

/* An exact name wins over a pattern. */
static const char *find_pattern(json_t *by_pattern, const char *name)
{
	const char *pattern;
	json_t *value;

	if (json_object_get(by_pattern, name))
		return name;
	json_object_foreach(by_pattern, pattern, value)
		if (matches(pattern, name))
			return pattern;
	return NULL;
}

static json_t *declared(const struct bg_daemon *daemon)
{
	return bg_config_section(daemon->config, "interface");
}

bool bg_interfaces_want(const struct bg_daemon *daemon, const char *name, enum bg_mode *mode)
{
	const char *pattern = find_pattern(declared(daemon), name), *text;
	int index;

	if (pattern)
		text = json_string_value(
			       json_object_get(json_object_get(declared(daemon), pattern), "mode"))
			       ?: fallback_mode;
	else
		text = bg_json_string(remembered, find_pattern(remembered, name) ?: "");
	index = bg_name_index(bg_mode_names, text);
	if (index >= 0)
		*mode = index;
	return index >= 0;
}

json_t *bg_interfaces_asked_for(const struct bg_daemon *daemon)
{
	json_t *asked = json_object(), *mode;
	const char *pattern;

	json_object_foreach(remembered, pattern, mode)
		if (!is_off(mode))
			json_object_set(asked, pattern, mode);
	json_object_update(asked, declared(daemon));
	return asked;
}

/* Takes `next` over. */
static int remember(struct bg_daemon *daemon, json_t *next, struct bg_error *err)
{
	int rc = !next ? bg_fail_memory(err)
		 : json_equal(next, remembered)
			 ? 0
			 : bg_catalog_put(daemon->catalog, "daemon", "interfaces", next, err);

	json_decref(rc ? next : remembered);
	if (!rc)
		remembered = next;
	return rc;
}

/* For starting and detaching, which a full disk must not prevent. Takes `next` over. */
static int remember_if_possible(struct bg_daemon *daemon, json_t *next, struct bg_error *err)
{
	if (!next)
		return bg_fail_memory(err);
	if (remember(daemon, json_incref(next), err))
		bg_log("a restart will not remember the interfaces: %s", err->message);
	json_decref(remembered);
	remembered = next;
	return 0;
}

void bg_interfaces_from_command_line(json_t *modes_by_pattern, const char *default_mode)
{
	from_command_line = modes_by_pattern;
	fallback_mode = default_mode;
}

int bg_interfaces_load(struct bg_daemon *daemon, struct bg_error *err)
{
	int rc = bg_catalog_get(daemon->catalog, "daemon", "interfaces", &remembered, err);
	json_t *next;

	if (rc)
		return rc;
	remembered = remembered ?: json_object();
	next = json_copy(remembered);
	json_object_update(next, from_command_line);
	return remember_if_possible(daemon, next, err);
}

static int forget(struct bg_daemon *daemon, const char *pattern, const bg_links *links,
		  struct bg_error *err)
{
	json_t *next = json_copy(remembered), *mode;
	const char *known;

	json_object_foreach(remembered, known, mode)
		if (matches(pattern, known))
			json_object_del(next, known);
	bg_array_each(link, links)
		if (matches(pattern, link->name) && find_pattern(next, link->name))
			json_object_set_new(next, link->name, json_string("off"));
	return remember_if_possible(daemon, next, err);
}

int bg_interfaces_detach_offline(struct bg_daemon *daemon, const char *pattern, json_t *detached,
				 struct bg_error *err)
{
	bg_autoarray bg_links links = {0};
	int rc = bg_host_links(&links, err);

	for (size_t i = 0; !rc && i < links.count; i++) {
		const struct bg_link *link = &links.items[i];
		struct bg_hooks hooks;

		if (!matches(pattern ?: "*", link->name))
			continue;
		hooks = bg_hooks_find(daemon->instance, link->index);
		if (bg_hooks_exist(&hooks))
			json_array_append_new(detached, bg_json_text(link->name));
		if (bg_hooks_exist(&hooks) && bg_link_has_ports(link))
			bg_port_shares_forget(daemon->instance, link->index);
		rc = bg_hooks_detach(daemon->instance, link->index, err);
	}
	if (rc || !daemon->catalog)
		return rc;
	return bg_interfaces_load(daemon, err) ?: forget(daemon, pattern ?: "*", &links, err);
}

static json_t *describe_traffic(const struct bg_daemon *daemon, uint16_t slot, bool egress)
{
	struct bg_link_counters counters = bg_links_counters(daemon, slot, egress);
	json_t *traffic = json_object();

	for (int verdict = 0; verdict < BG_VERDICTS; verdict++)
		json_object_set_new(traffic, bg_action_names[verdict],
				    bg_traffic_json(counters.verdicts[verdict]));
	return traffic;
}

static json_t *describe_attachment(const struct bg_daemon *daemon,
				   const struct bg_attachment *attachment)
{
	const struct bg_attachment *bond =
		bg_attachments_find(bg_links_attachments(), attachment->covered_by);
	const char *problem = bg_attachment_problem(attachment);
	bool by_xdp = attachment->ingress && attachment->mode != BG_MODE_TC;

	if (bond)
		return json_pack(
			"{sosbssso}", "name", bg_json_text(attachment->link.name), "attached",
			bg_attachment_filters_all(bond), "mode", "bond", "reason",
			json_sprintf("filtered by %s", bg_quote_string(bond->link.name).text));
	return json_pack("{sosbsssoss*sbsbso*soso}", "name", bg_json_text(attachment->link.name),
			 "attached", bg_attachment_filters_all(attachment), "mode",
			 attachment->ingress ? bg_mode_names[attachment->mode] : "none", "reason",
			 bg_json_text(attachment->reason), "native_cost", attachment->native_cost,
			 "dispatcher", by_xdp && attachment->hooks.xdp.dispatched,
			 "other_xdp_first", attachment->hooks.xdp.is_preceded, "problem",
			 *problem ? bg_json_text(problem) : NULL, "ingress",
			 describe_traffic(daemon, attachment->slot, false), "egress",
			 describe_traffic(daemon, attachment->slot, true));
}

static bool has_link(const char *pattern)
{
	bg_array_each(attachment, bg_links_attachments())
		if (matches(pattern, attachment->link.name))
			return true;
	return false;
}

static json_t *describe_interfaces(const struct bg_daemon *daemon, const char *only)
{
	bg_autojson json_t *asked = bg_interfaces_asked_for(daemon);
	json_t *all = json_array(), *mode;
	const char *pattern;

	bg_array_each(attachment, bg_links_attachments())
		if (matches(only, attachment->link.name))
			json_array_append_new(all, describe_attachment(daemon, attachment));
	json_object_foreach(asked, pattern, mode)
		if (matches(only, pattern) && !has_link(pattern))
			json_array_append_new(
				all,
				json_pack(
					"{sssbssss}", "name", pattern, "attached", false, "mode",
					"none", "reason",
					"there is no such link yet; it is attached when it appears"));
	return all;
}

static int check_editable(const struct bg_daemon *daemon, const char *pattern, struct bg_error *err)
{
	const char *declaration = find_pattern(declared(daemon), pattern);

	if (declaration)
		return bg_fail(
			err, -EPERM,
			"[interface %s] is declared in the configuration file: edit it there",
			declaration);
	return bg_check_interface_pattern(pattern, err);
}

static int check_lockout(const struct bg_request *request, struct bg_error *err)
{
	bg_autoarray bg_links links = {0};
	bool adds_links = !has_link(request->name);
	struct bg_lockout lockout;
	int rc = bg_lockout_from_request(&lockout, request, err) ?: bg_host_links(&links, err);

	bg_array_each(link, &links)
		adds_links |= matches(request->name, link->name) &&
			      !bg_interfaces_want(request->daemon, link->name, &(enum bg_mode){0});
	return rc || !adds_links ? rc : bg_lockout_check_attach(&lockout, request->daemon, err);
}

/* A pattern also takes back the links that were detached from it. */
static json_t *remembered_with(const char *pattern, enum bg_mode mode)
{
	json_t *next = json_copy(remembered), *was;
	const char *known;

	json_object_foreach(remembered, known, was)
		if (is_off(was) && matches(pattern, known))
			json_object_del(next, known);
	json_object_set_new(next, pattern, json_string(bg_mode_names[mode]));
	return next;
}

static bool was_refused(const struct bg_attachment *attachment)
{
	return !attachment->covered_by && attachment->problem[0] &&
	       (!attachment->ingress ||
		(attachment->wanted != BG_MODE_AUTO && attachment->mode != attachment->wanted));
}

/*
 * A link that is there and cannot have the mode asked for leaves things as they were. One that can
 * be filtered in part is attached, and the reply has its problem.
 */
static int attach(struct bg_request *request, struct bg_error *err)
{
	struct bg_daemon *daemon = request->daemon;
	bg_autojson json_t *before = json_incref(remembered);
	int mode = bg_name_index(bg_mode_names, fallback_mode);
	struct bg_error ignored;
	int rc = check_editable(daemon, request->name, err)
			 ?: bg_option_choice(request, "mode", bg_mode_names, &mode, err)
			 ?: check_lockout(request, err);

	if (rc)
		return rc;
	rc = remember(daemon, remembered_with(request->name, mode), err);
	if (rc)
		return rc;
	bg_links_forget_refusals(request->name);
	bg_links_sync(daemon, BG_CHECK_ALL);
	bg_array_each(attachment, bg_links_attachments())
		if (!strcmp(attachment->link.name, request->name) && was_refused(attachment))
			rc = bg_fail(err, -EBUSY, "cannot attach %s: %s", request->name,
				     attachment->problem);
	if (!rc)
		return bg_reply_json(request,
				     json_pack("{so}", "interfaces",
					       describe_interfaces(daemon, request->name)));
	remember(daemon, bg_move(&before), &ignored);
	bg_links_sync(daemon, 0);
	return rc;
}

static int detach(struct bg_request *request, struct bg_error *err)
{
	struct bg_daemon *daemon = request->daemon;
	const char *pattern = request->name[0] ? request->name : "*";
	bg_autojson json_t *known = describe_interfaces(daemon, pattern), *names = json_array();
	bg_autoarray bg_links links = {0};
	json_t *each;
	size_t i;
	int rc = bg_check_interface_pattern(pattern, err) ?: bg_host_links(&links, err);

	json_array_foreach(known, i, each) {
		rc = rc ?: check_editable(daemon, bg_json_string(each, "name"), err);
		json_array_append(names, json_object_get(each, "name"));
	}
	if (!rc && request->name[0] && !json_array_size(known))
		rc = bg_fail(err, -ENOENT, "%s is not attached", pattern);
	rc = rc ?: forget(daemon, pattern, &links, err);
	if (rc)
		return rc;
	bg_links_sync(daemon, 0);
	return bg_reply_json(request, json_pack("{sO}", "detached", names));
}

static void describe(struct bg_daemon *daemon, json_t *status)
{
	json_t *all, *each;
	size_t i;

	/* Nothing announces a program that takes the head of a tcx chain. */
	bg_links_mend(daemon, BG_CHECK_TCX);
	all = describe_interfaces(daemon, "*");
	json_array_foreach(all, i, each) {
		const char *name = bg_json_string(each, "name");

		if (json_object_get(each, "problem"))
			bg_status_attention(status, "%s: %s", name,
					    bg_json_string(each, "problem"));
		else if (!strcmp(bg_json_string(each, "mode"), "none") &&
			 !bg_is_interface_pattern(name))
			bg_status_attention(status, "%s is not attached: there is no such link",
					    name);
	}
	if (!json_array_size(all) &&
	    (daemon->live.version.lists.count ||
	     bg_overlay_count(daemon->overlays[BG_OVERLAY_BANS], BG_IS_BANNED)))
		bg_status_attention(
			status,
			"no interface is attached, so nothing is filtered: see 'bloomgate attach'");
	json_object_set_new(status, "interfaces", all);
}

static void measure(bg_unused struct bg_daemon *daemon, const json_t *status,
		    struct bg_metrics *metrics)
{
	static const struct bg_metric attached = {
		"interface_attached", BG_GAUGE,
		"1 while all of the interface's packets reach the filter, in both directions."};
	static const struct bg_metric packets = {"packets_total", BG_COUNTER,
						 "Packets by interface, direction and verdict."};
	static const struct bg_metric bytes = {"bytes_total", BG_COUNTER,
					       "Bytes by interface, direction and verdict."};
	static const char *const directions[] = {"ingress", "egress"};
	json_t *each, *traffic;
	size_t i;

	json_array_foreach(json_object_get(status, "interfaces"), i, each) {
		const char *name = bg_json_string(each, "name"), *verdict;

		if (!bg_is_interface_pattern(name))
			bg_measure(metrics, &attached, bg_json_bool(each, "attached"), "interface",
				   name, "mode", bg_json_string(each, "mode"));
		for (int way = 0; way < 2; way++)
			json_object_foreach(json_object_get(each, directions[way]), verdict,
					    traffic) {
				bg_measure(metrics, &packets, bg_json_number(traffic, "packets"),
					   "interface", name, "direction", directions[way],
					   "verdict", verdict);
				bg_measure(metrics, &bytes, bg_json_number(traffic, "bytes"),
					   "interface", name, "direction", directions[way],
					   "verdict", verdict);
			}
	}
}

static const struct bg_route routes[] = {
	{EVHTTP_REQ_PUT, "/v1/interfaces/*", BG_ACCESS_ROOT, attach, "mode ssh force"},
	{EVHTTP_REQ_DELETE, "/v1/interfaces/*", BG_ACCESS_ROOT, detach},
	{EVHTTP_REQ_DELETE, "/v1/interfaces", BG_ACCESS_ROOT, detach},
	{0},
};

const struct bg_module bg_interfaces_module = {routes, .describe = describe, .measure = measure};
