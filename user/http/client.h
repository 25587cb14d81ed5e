/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* One connection to the API. For use by the http files. */

#include <sys/queue.h>

#include "http/http.h"

struct bg_client {
	struct evhttp_connection *connection;
	/* Over TCP nobody is known, and `uid` is -1. */
	bool is_local;
	uid_t uid;
	gid_t gid;
	/* What it is waiting for. */
	struct bg_request *request;
	struct bg_reply_stream *stream;
	LIST_ENTRY(bg_client) link;
};

/* Finds the route, checks the client's right to it, and calls it. */
void bg_route_request(const struct bg_http_service *service, struct bg_client *client,
		      struct evhttp_request *http);
/* The connection is closing. */
void bg_client_abandon(struct bg_client *client);
