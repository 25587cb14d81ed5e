/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `attach` and `detach`. */

#include "daemon/api/api.h"
#include "daemon/enforce/attach.h"
#include "daemon/enforce/links_report.h"

static int attach(struct bg_request *request, struct bg_error *err)
{
	struct bg_attacher *attacher = bg_api_of(request)->attacher;
	int mode = attacher->interfaces.default_mode;
	struct bg_lockout lockout;
	int rc = bg_request_choice(request, "mode", bg_mode_names, &mode, err) ?: bg_lockout_from_request(&lockout, request, err) ?: bg_attach(attacher, request->name, mode, &lockout, err);

	return rc
		       ?: bg_reply_when_stored(
				  request,
				  json_pack("{so}", "interfaces",
					    bg_links_describe(attacher, request->name)),
				  BG_MUST_STORE);
}

static int detach(struct bg_request *request, struct bg_error *err)
{
	bg_autojson json_t *names = json_array();
	int rc = bg_detach(bg_api_of(request)->attacher, request->name[0] ? request->name : NULL,
			   names, err);

	return rc
		       ?: bg_reply_when_stored(request, json_pack("{sO}", "detached", names),
					       BG_TRY_TO_STORE);
}

const struct bg_route bg_interface_routes[] = {
	{EVHTTP_REQ_PUT, "/v1/interfaces/*", BG_ACCESS_ROOT, attach, "mode ssh force"},
	{EVHTTP_REQ_DELETE, "/v1/interfaces/*", BG_ACCESS_ROOT, detach},
	{EVHTTP_REQ_DELETE, "/v1/interfaces", BG_ACCESS_ROOT, detach},
	{0},
};
