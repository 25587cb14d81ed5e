/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Stands in for the fleet in a build with WITH_FLEET=0, and refuses every way into one. */

#include "daemon/core/status.h"
#include "daemon/fleet/records.h"
#include "fleet/keys.h"
#include "http/http.h"

static int refuse(struct bg_error *err)
{
	return bg_fail(err, -EPERM, "this bloomgated was built without fleets (WITH_FLEET=0)");
}

int bg_fleet_complete_settings(json_t *settings, bg_unused const char *config_path,
			       struct bg_error *err)
{
	int rc = settings ? refuse(err) : 0;

	return rc ? bg_fail_in(err, rc, "[fleet]") : 0;
}

int bg_fleet_is_requested(const struct bg_request *request, bool *requested, struct bg_error *err)
{
	return bg_option_switch(request, "fleet", requested, err) ?: *requested ? refuse(err) : 0;
}

int bg_fleet_claim(bg_unused struct bg_change *change, const struct bg_request *request,
		   struct bg_error *err)
{
	return bg_fleet_is_requested(request, &(bool){false}, err);
}

static int refuse_change(bg_unused struct bg_change *change, struct bg_error *err)
{
	return refuse(err);
}

/* A list that another build published from this state directory still comes up for a refresh. */
void bg_fleet_publish_change(struct bg_change *change)
{
	change->for_fleet = false;
	change->plan = refuse_change;
	bg_change_submit(change);
}

void bg_fleet_publish_entries(bg_unused const struct bg_entry_edit *edit, bg_unused bool all,
			      bg_unused struct bg_span lines, bg_entries_done *done, void *context)
{
	struct bg_error err;

	done(refuse(&err), &err, NULL, context);
}

const json_t *bg_fleet_server_addresses(void)
{
	return NULL;
}

/* `fleet keygen` gets as far as saving its key. */
void bg_signing_key_generate(bg_unused struct bg_signing_key *key)
{
}

int bg_signing_key_save(bg_unused const struct bg_signing_key *key, bg_unused const char *path,
			struct bg_error *err)
{
	return refuse(err);
}

void bg_signing_key_wipe(bg_unused struct bg_signing_key *key)
{
}

struct bg_key_text bg_public_key_format(bg_unused const struct bg_public_key *key)
{
	return (struct bg_key_text){""};
}

static int refuse_request(bg_unused struct bg_request *request, struct bg_error *err)
{
	return refuse(err);
}

static const struct bg_route routes[] = {
	{EVHTTP_REQ_GET, "/v1/fleet", BG_ACCESS_READ, refuse_request},
	{EVHTTP_REQ_POST, "/v1/fleet/*", BG_ACCESS_ROOT, refuse_request},
	{0},
};

static void describe(struct bg_daemon *daemon, json_t *status)
{
	if (bg_fleet_has_leftovers(daemon))
		bg_status_attention(
			status,
			"a fleet's last lists and bans stay in force, and this bloomgated was built without fleets: run 'bloomgate fleet leave' with one that has them");
}

const struct bg_module bg_fleet_module = {routes, .describe = describe};
