/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/attach.h"

#include "base/log.h"
#include "daemon/core/state.h"
#include "daemon/enforce/links_report.h"
#include "kernel/port_shares.h"

static int check_editable(const struct bg_attacher *attacher, const char *pattern,
			  struct bg_error *err)
{
	const struct bg_declared_interface *declared =
		bg_interfaces_declaration(&attacher->interfaces, pattern);

	if (declared)
		return bg_fail(
			err, -EPERM,
			"[interface %s] is declared in the configuration file: edit it there",
			declared->pattern);
	return bg_check_interface_pattern(pattern, err);
}

static int check_lockout(const struct bg_attacher *attacher, const char *pattern,
			 struct bg_lockout *lockout, struct bg_error *err)
{
	bg_autoarray bg_links links = {0};
	bool adds_links = !bg_links_include(attacher, pattern);
	int rc = bg_host_links(&links, err);

	bg_array_each(link, &links)
		adds_links |=
			bg_interface_matches(pattern, link->name) &&
			!bg_interfaces_want(&attacher->interfaces, link->name, &(enum bg_mode){0});
	return rc || !adds_links ? rc : bg_lockout_check_attach(lockout, attacher->active, err);
}

static bool was_refused(const struct bg_attachment *attachment)
{
	return !attachment->covered_by && attachment->problem[0] &&
	       (!attachment->ingress ||
		(attachment->wanted != BG_MODE_AUTO && attachment->mode != attachment->wanted));
}

int bg_attach(struct bg_attacher *attacher, const char *pattern, enum bg_mode mode,
	      struct bg_lockout *lockout, struct bg_error *err)
{
	bg_autojson json_t *before = json_incref(attacher->interfaces.remembered),
			   *next = bg_interfaces_with(&attacher->interfaces, pattern, mode);
	int rc = next ? check_editable(attacher, pattern, err) : bg_fail_memory(err);

	rc = rc ?: check_lockout(attacher, pattern, lockout, err);
	if (rc)
		return rc;
	bg_links_remember(attacher, bg_move(&next));
	bg_links_forget_refusals(attacher, pattern);
	bg_links_sync(attacher, BG_CHECK_ALL);
	bg_array_each(attachment, &attacher->attachments)
		if (!strcmp(attachment->link.name, pattern) && was_refused(attachment))
			rc = bg_fail(err, -EBUSY, "cannot attach %s: %s", pattern,
				     attachment->problem);
	if (rc) {
		bg_links_remember(attacher, bg_move(&before));
		bg_links_sync(attacher, 0);
	}
	return rc;
}

int bg_detach(struct bg_attacher *attacher, const char *only, json_t *detached,
	      struct bg_error *err)
{
	const char *pattern = only ?: "*";
	bg_autojson json_t *known = bg_links_describe(attacher, pattern);
	bg_autoarray bg_links links = {0};
	json_t *each, *next;
	size_t i;
	int rc = bg_check_interface_pattern(pattern, err) ?: bg_host_links(&links, err);

	json_array_foreach(known, i, each) {
		rc = rc ?: check_editable(attacher, bg_json_string(each, "name"), err);
		json_array_append(detached, json_object_get(each, "name"));
	}
	if (rc)
		return rc;
	if (only && !json_array_size(known))
		return bg_fail(err, -ENOENT, "%s is not attached", pattern);
	next = bg_interfaces_without(&attacher->interfaces, pattern, &links);
	if (!next)
		return bg_fail_memory(err);
	bg_links_remember(attacher, next);
	bg_links_sync(attacher, 0);
	return 0;
}

static int store_without(struct bg_catalog *catalog, json_t *remembered, const char *pattern,
			 const bg_links *links, struct bg_error *err)
{
	bg_autojson json_t *next = bg_interfaces_without(
				   &(struct bg_interfaces){.remembered = remembered}, pattern,
				   links),
			   *changed = json_object();

	if (json_equal(next, remembered))
		return 0;
	if (!bg_records_insert(changed, "daemon", BG_INTERFACES_RECORD, json_incref(next)))
		return bg_fail_memory(err);
	return bg_catalog_end(catalog,
			      bg_catalog_begin(catalog, err)
				      ?: bg_catalog_write_records(catalog, changed, err),
			      err);
}

/* Detaching is the way out of any trouble, so it does not need the catalog. */
static void forget_offline(const char *pattern, const bg_links *links)
{
	bg_autojson json_t *records = NULL;
	struct bg_catalog *catalog = NULL;
	struct bg_error err;
	int rc = bg_state_open_existing(&catalog, &records, &err);
	json_t *remembered =
		json_object_get(json_object_get(records, "daemon"), BG_INTERFACES_RECORD);

	if (rc == -EBADMSG)
		bg_log("%s", err.message);
	if (json_is_object(remembered) && store_without(catalog, remembered, pattern, links, &err))
		bg_log("a restart will not remember this: %s", err.message);
	bg_catalog_close(catalog);
}

int bg_detach_offline(const char *pattern, json_t *detached, struct bg_error *err)
{
	uint64_t instance = bg_state_instance();
	bg_autoarray bg_links links = {0};
	int rc = bg_host_links(&links, err);

	bg_array_each(link, &links) {
		struct bg_hooks hooks;

		if (rc || !bg_interface_matches(pattern, link->name))
			continue;
		hooks = bg_hooks_find(instance, link->index);
		if (bg_hooks_exist(&hooks))
			json_array_append_new(detached, bg_json_text(link->name));
		if (bg_hooks_exist(&hooks) && bg_link_has_ports(link))
			bg_port_shares_forget(instance, link->index);
		rc = bg_hooks_detach(instance, link->index, err);
	}
	if (!rc)
		forget_offline(pattern, &links);
	return rc;
}
