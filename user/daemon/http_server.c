/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Listening, and the limits that keep one client from starving the rest. */

#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/paths.h"
#include "daemon/client.h"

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
	return !rc && chmod(path.text, 0666) ? bg_fail_errno(err, "cannot open up %s", path.text)
					     : rc;
}

int bg_http_start(struct bg_daemon *daemon, const char *tcp_address, struct bg_error *err)
{
	struct evhttp *server = evhttp_new(daemon->loop);
	const char *name = tcp_address ?: default_tcp_address;
	struct sockaddr_storage address;
	int size = sizeof(address), rc = 0;

	if (!server)
		return bg_fail_memory(err);
	served = daemon;
	evhttp_set_bevcb(server, make_channel, NULL);
	evhttp_set_gencb(server, serve, NULL);
	evhttp_set_timeout(server, IDLE_SECONDS);
	evhttp_set_max_headers_size(server, HEADER_BYTES_MAX);
	evhttp_set_max_body_size(server, 0);
	if (!evutil_parse_sockaddr_port(name, (struct sockaddr *)&address, &size))
		rc = listen_on(server, &address, size, name, err);
	/* Any user can take the default port, and that must not stop the filtering. */
	if (rc && !tcp_address)
		bg_log("%s; going on without metrics over TCP", err->message);
	return rc && tcp_address ? rc : listen_locally(server, err);
}

void bg_http_accept(void)
{
	for (size_t i = 0; i < listener_count; i++)
		evconnlistener_enable(listeners[i]);
}

void bg_http_stop(void)
{
	unlink(bg_path(BG_PLACE_RUN, BG_SOCKET_NAME).text);
}
