/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* bench_web ADDRESS: answers every request on port 80 with a small page. */

#include <err.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <signal.h>

#include "base/scope.h"

static void answer(struct evhttp_request *request, bg_unused void *context)
{
	evbuffer_add_printf(evhttp_request_get_output_buffer(request), "a small page");
	evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

int main(int argc, char **argv)
{
	struct event_base *loop = event_base_new();
	struct evhttp *server = loop ? evhttp_new(loop) : NULL;

	if (argc != 2)
		errx(2, "usage: bench_web ADDRESS");
	if (!server || evhttp_bind_socket(server, argv[1], 80))
		err(1, "cannot listen on %s", argv[1]);
	signal(SIGPIPE, SIG_IGN);
	evhttp_set_gencb(server, answer, NULL);
	return event_base_dispatch(loop);
}
