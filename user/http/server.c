/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Listening, and the limits that keep one client from starving the rest. */

#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"
#include "daemon/core/service.h"
#include "daemon/core/troubles.h"
#include "http/client.h"

enum {
	HEADER_BYTES_MAX = 16 << 10,
	ROOT_BODY_BYTES_MAX = 256 << 20,
	USER_BODY_BYTES_MAX = 4 << 20,
	/* For each user but root. Everyone on TCP counts as one user. */
	USER_CONNECTIONS_MAX = 64,
	IDLE_SECONDS = 30,
};

static const char default_tcp_address[] = "127.0.0.1:9827";

static LIST_HEAD(, bg_client) clients;
static struct bg_daemon *served;

static void forget_client(bg_unused struct evhttp_connection *connection, void *context)
{
	struct bg_client *client = context;

	bg_client_abandon(client);
	LIST_REMOVE(client, link);
	free(client);
}

/* The oldest idle connection gives way, so that stuck clients cannot keep a scraper out. */
static bool make_room(uid_t uid)
{
	struct bg_client *client, *idle = NULL;
	size_t count = 0;

	LIST_FOREACH(client, &clients, link) {
		count += client->uid == uid;
		if (client->uid == uid && !client->request)
			idle = client;
	}
	if (!uid || count < USER_CONNECTIONS_MAX)
		return true;
	if (idle)
		evhttp_connection_free(idle->connection);
	return idle;
}

static void admit(struct evhttp_connection *connection, int fd)
{
	struct bg_client *client = calloc(1, sizeof(*client));
	struct ucred peer = {.uid = -1, .gid = -1};
	int domain = 0;

	getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof(domain)});
	if (domain == AF_UNIX)
		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
	if (!client || !make_room(peer.uid)) {
		free(client);
		evhttp_connection_free(connection);
		return;
	}
	*client = (struct bg_client){connection, domain == AF_UNIX, peer.uid, peer.gid};
	LIST_INSERT_HEAD(&clients, client, link);
	evhttp_connection_set_closecb(connection, forget_client, client);
	if (client->is_local)
		evhttp_connection_set_max_body_size(connection, peer.uid ? USER_BODY_BYTES_MAX
									 : ROOT_BODY_BYTES_MAX);
}

static void meet_client(bg_unused int fd, bg_unused short events, void *channel)
{
	void *connection = NULL;

	bufferevent_getcb(channel, NULL, NULL, NULL, &connection);
	if (connection)
		admit(connection, bufferevent_getfd(channel));
	bufferevent_decref(channel);
}

/* libevent 2.1 has no call for a new connection. This runs just before it makes one. */
static struct bufferevent *make_channel(struct event_base *loop, bg_unused void *context)
{
	struct bufferevent *channel = bufferevent_socket_new(loop, -1, 0);

	if (channel && !event_base_once(loop, -1, EV_TIMEOUT, meet_client, channel, NULL))
		bufferevent_incref(channel);
	return channel;
}

static void serve(struct evhttp_request *http, bg_unused void *context)
{
	struct bg_client *client;

	LIST_FOREACH(client, &clients, link)
		if (client->connection == evhttp_request_get_connection(http)) {
			bg_route_request(served, client, http);
			return;
		}
	evhttp_send_error(http, HTTP_SERVUNAVAIL, NULL);
}

static struct evconnlistener *listeners[2];
static size_t listener_count;
static bool is_accepting, lacks_socket;
/* The address for metrics, while it cannot be had. */
static char *awaited_address;

static void resume_listening(bg_unused int fd, bg_unused short events, void *listener)
{
	evconnlistener_enable(listener);
}

/* Out of descriptors, the client stays queued, and libevent would try again without a pause. */
static void rest_listener(struct evconnlistener *listener, bg_unused void *server)
{
	bg_log("cannot accept a client: %s", strerror(errno));
	if (!event_base_once(served->loop, -1, EV_TIMEOUT, resume_listening, listener,
			     &(struct timeval){.tv_sec = 1}))
		evconnlistener_disable(listener);
}

static int listen_on(struct evhttp *server, const void *address, int size, const char *name,
		     struct bg_error *err)
{
	struct evconnlistener *listener = evconnlistener_new_bind(
		served->loop, NULL, NULL,
		LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE | LEV_OPT_DISABLED, SOMAXCONN, address,
		size);

	if (!listener || !evhttp_bind_listener(server, listener))
		return bg_fail_errno(err, "cannot listen on %s", name);
	evconnlistener_set_error_cb(listener, rest_listener);
	listeners[listener_count++] = listener;
	if (is_accepting)
		evconnlistener_enable(listener);
	return 0;
}

/* Anyone may connect, because a set can belong to any group. Routes check who is asking. */
static int listen_locally(struct evhttp *server, struct bg_error *err)
{
	struct bg_path path = bg_path(BG_PLACE_RUN, BG_SOCKET_NAME);
	int directory;
	struct sockaddr_un address;
	int rc = bg_make_directory(bg_path(BG_PLACE_RUN, ".").text, 0755, err);

	if (rc)
		return rc;
	directory = bg_socket_address(&address);
	unlink(path.text);
	rc = listen_on(server, &address, sizeof(address), path.text, err);
	bg_close(&directory);
	if (!rc && chmod(path.text, 0666))
		bg_log("only root can use %s: %s", path.text, strerror(errno));
	return rc;
}

static int listen_on_tcp(struct evhttp *server, const char *name, struct bg_error *err)
{
	struct sockaddr_storage address;
	int size = sizeof(address);

	return evutil_parse_sockaddr_port(name, (struct sockaddr *)&address, &size)
		       ? 0
		       : listen_on(server, &address, size, name, err);
}

/* Filtering needs neither listener, so one that cannot be had is tried again each second. */
static void try_listening(bg_unused int fd, bg_unused short events, void *server)
{
	struct bg_error err;

	if (awaited_address && listen_on_tcp(server, awaited_address, &err)) {
		bg_trouble_set(BG_TROUBLE_METRICS, "metrics are not served yet: %s", err.message);
		bg_service_await_port();
	} else if (awaited_address) {
		if (bg_trouble_clear(BG_TROUBLE_METRICS)) {
			bg_service_have_port();
			bg_log("serving metrics on %s", awaited_address);
		}
		free(bg_move(&awaited_address));
	}
	lacks_socket = lacks_socket && listen_locally(server, &err);
	if (lacks_socket)
		bg_trouble_set(BG_TROUBLE_SOCKET, "commands cannot reach the daemon yet: %s",
			       err.message);
	else if (bg_trouble_clear(BG_TROUBLE_SOCKET))
		bg_log("commands can reach the daemon now");
	if (awaited_address || lacks_socket)
		event_base_once(served->loop, -1, EV_TIMEOUT, try_listening, server,
				&(struct timeval){.tv_sec = 1});
}

int bg_http_start(struct bg_daemon *daemon, const char *tcp_address, struct bg_error *err)
{
	struct evhttp *server = evhttp_new(daemon->loop);

	if (!server || (tcp_address && !(awaited_address = strdup(tcp_address))))
		return bg_fail_memory(err);
	served = daemon;
	evhttp_set_bevcb(server, make_channel, NULL);
	evhttp_set_gencb(server, serve, NULL);
	evhttp_set_timeout(server, IDLE_SECONDS);
	evhttp_set_max_headers_size(server, HEADER_BYTES_MAX);
	evhttp_set_max_body_size(server, 0);
	/* Nobody asked for the default port, and it may well be another instance's. */
	if (!tcp_address && listen_on_tcp(server, default_tcp_address, err))
		bg_log("%s; going on without metrics over TCP", err->message);
	lacks_socket = true;
	try_listening(-1, 0, server);
	return 0;
}

void bg_http_accept(void)
{
	is_accepting = true;
	for (size_t i = 0; i < listener_count; i++)
		evconnlistener_enable(listeners[i]);
}

void bg_http_stop(void)
{
	unlink(bg_path(BG_PLACE_RUN, BG_SOCKET_NAME).text);
}
