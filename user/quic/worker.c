/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "quic/worker.h"

#include <endian.h>
#include <linux/if_packet.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scope.h"

enum { RENEW_MS = 250, LEASE_MS = 1000, MS = 1000000 };

enum { OUTWARD, INWARD, DIRECTIONS };

struct bg_quic_worker {
	struct bg_quic_tracker *tracker;
	struct bg_quic_options options;
	/* The tc egress hook knows them by cookie, and turns round what INWARD sends. */
	int sockets[DIRECTIONS];
	__u64 cookies[DIRECTIONS];
	/* Both change only while no thread runs. */
	struct bg_quic_port *port;
	bool running;
	pthread_t thread;
	int wake;
	atomic_bool stopping;
	uint64_t renewed;
};

static uint32_t lookup(void *context, const struct bg_quic_finding *finding)
{
	return bg_quic_port_look_up(((struct bg_quic_worker *)context)->port, finding);
}

/* A frame that cannot be sent is lost like any other, and its sender tries again. */
static void send_frame(void *context, const struct bg_quic_frame *frame)
{
	const struct bg_quic_worker *worker = context;
	struct sockaddr_ll link = {AF_PACKET, htobe16(frame->type), (int)frame->ifindex};

	if (frame->inward && frame->from_xdp && !bg_quic_port_service(worker->port)->releases_xdp)
		return;
	sendto(worker->sockets[frame->inward ? INWARD : OUTWARD], frame->bytes, frame->length,
	       MSG_DONTWAIT, (struct sockaddr *)&link, sizeof(link));
}

static uint64_t renew_lease(struct bg_quic_worker *worker)
{
	uint64_t now = bg_clock_ns(CLOCK_MONOTONIC);

	if (now - worker->renewed >= (uint64_t)RENEW_MS * MS) {
		worker->renewed = now;
		bg_quic_port_service(worker->port)->alive_until = now + (uint64_t)LEASE_MS * MS;
		bg_quic_tracker_expire(worker->tracker, now);
	}
	return now;
}

static int take_record(void *context, void *record, size_t size)
{
	struct bg_quic_worker *worker = context;

	/* Nobody still waits for what a daemon that died or was stopped left in the ring. */
	if (((struct bg_quic_record *)record)->time + BG_QUIC_VERDICT_NS > renew_lease(worker))
		bg_quic_tracker_take(worker->tracker, record, size);
	return worker->stopping ? -EINTR : 0;
}

static void *run(void *context)
{
	struct bg_quic_worker *worker = context;
	struct pollfd watched[] = {{bg_quic_port_fd(worker->port), POLLIN}, {worker->wake, POLLIN}};

	while (!worker->stopping) {
		bg_quic_port_drain(worker->port);
		renew_lease(worker);
		poll(watched, bg_count_of(watched), RENEW_MS);
	}
	return NULL;
}

static int start(struct bg_quic_worker *worker, struct bg_error *err)
{
	sigset_t all, before;

	worker->stopping = false;
	worker->renewed = 0;
	renew_lease(worker);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	errno = pthread_create(&worker->thread, NULL, run, worker);
	worker->running = !errno;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!worker->running)
		return bg_fail_errno(err, "cannot start the QUIC thread");
	pthread_setname_np(worker->thread, "quic");
	return 0;
}

static void stop(struct bg_quic_worker *worker)
{
	eventfd_t ignored;

	if (!worker->running)
		return;
	worker->stopping = true;
	eventfd_write(worker->wake, 1);
	pthread_join(worker->thread, NULL);
	eventfd_read(worker->wake, &ignored);
	worker->running = false;
}

void bg_quic_worker_free(struct bg_quic_worker *worker)
{
	if (!worker)
		return;
	stop(worker);
	if (worker->port)
		bg_quic_port_service(worker->port)->alive_until = 0;
	bg_quic_port_close(worker->port);
	bg_quic_tracker_free(worker->tracker);
	for (int direction = 0; direction < DIRECTIONS; direction++)
		bg_close(&worker->sockets[direction]);
	bg_close(&worker->wake);
	free(worker);
}

static void open_sockets(struct bg_quic_worker *worker)
{
	for (int direction = 0; direction < DIRECTIONS; direction++) {
		socklen_t size = sizeof(worker->cookies[direction]);

		worker->sockets[direction] = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
		getsockopt(worker->sockets[direction], SOL_SOCKET, SO_COOKIE,
			   &worker->cookies[direction], &size);
	}
	if (!worker->cookies[INWARD])
		bg_log("without CAP_NET_RAW, listed QUIC connections time out instead of failing fast");
}

int bg_quic_worker_new(struct bg_quic_worker **worker, struct bg_error *err)
{
	struct bg_quic_worker *made = calloc(1, sizeof(*made));

	if (!made)
		return bg_fail_memory(err);
	open_sockets(made);
	made->tracker = bg_quic_tracker_new((struct bg_quic_actions){lookup, {send_frame, made}});
	made->wake = eventfd(0, EFD_CLOEXEC);
	if (!made->tracker || made->wake < 0) {
		int rc = bg_fail_errno(err, "cannot set up the QUIC thread");

		bg_quic_worker_free(made);
		return rc;
	}
	*worker = made;
	return 0;
}

void bg_quic_worker_configure(struct bg_quic_worker *worker, struct bg_quic_options options)
{
	struct bg_quic_service *service;

	worker->options = options;
	if (!worker->port)
		return;
	service = bg_quic_port_service(worker->port);
	service->outward_socket = worker->cookies[OUTWARD];
	service->inward_socket = worker->cookies[INWARD];
	service->pass_when_down = options.pass_when_down;
	service->releases_tc = worker->cookies[OUTWARD] && worker->cookies[INWARD];
	service->releases_xdp = service->releases_tc && !options.xdp_hides_tags;
}

int bg_quic_worker_serve(struct bg_quic_worker *worker, const struct bg_datapath *datapath,
			 struct bg_error *err)
{
	struct bg_quic_port *port = NULL;
	int rc = bg_datapath_features(datapath).names
			 ? bg_quic_port_open(&port, datapath, take_record, worker, err)
			 : 0;

	if (rc)
		return rc;
	stop(worker);
	bg_quic_port_close(worker->port);
	worker->port = port;
	bg_quic_worker_configure(worker, worker->options);
	return port ? start(worker, err) : 0;
}

uint64_t bg_quic_worker_count(const struct bg_quic_worker *worker, enum bg_quic_counter counter)
{
	return bg_quic_tracker_count(worker->tracker, counter);
}
