/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/core/work.h"

#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/scope.h"

struct work {
	void (*run)(void *context);
	void (*done)(void *context);
	void *context;
	pthread_t thread;
	int finished_fd;
	struct event *finished;
};

static void free_work(struct work *work)
{
	if (work->finished)
		event_free(work->finished);
	bg_close(&work->finished_fd);
	free(work);
}

static void *run_work(void *context)
{
	struct work *work = context;

	work->run(work->context);
	eventfd_write(work->finished_fd, 1);
	return NULL;
}

static void finish_work(bg_unused int fd, bg_unused short events, void *context)
{
	struct work *work = context;

	pthread_join(work->thread, NULL);
	work->done(work->context);
	free_work(work);
}

int bg_work_start(struct event_base *loop, void (*run)(void *context), void (*done)(void *context),
		  void *context, struct bg_error *err)
{
	struct work *work = malloc(sizeof(*work));

	if (!work)
		return bg_fail_memory(err);
	*work = (struct work){run, done, context, .finished_fd = eventfd(0, EFD_CLOEXEC)};
	if (work->finished_fd >= 0)
		work->finished = event_new(loop, work->finished_fd, EV_READ, finish_work, work);
	if (work->finished && !event_add(work->finished, NULL)) {
		errno = pthread_create(&work->thread, NULL, run_work, work);
		if (!errno)
			return 0;
	}
	int rc = bg_fail_errno(err, "cannot start a thread");

	free_work(work);
	return rc;
}
