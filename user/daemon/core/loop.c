/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/core/loop.h"

#include <sys/eventfd.h>

#include "base/scope.h"

void bg_loop_post(struct bg_loop *loop, struct bg_task *task)
{
	pthread_mutex_lock(&loop->lock);
	STAILQ_INSERT_TAIL(&loop->tasks, task, link);
	pthread_mutex_unlock(&loop->lock);
	eventfd_write(loop->wake_fd, 1);
}

static void run_task(int fd, bg_unused short events, void *context)
{
	struct bg_loop *loop = context;
	struct bg_task *task;

	if (eventfd_read(fd, &(eventfd_t){0}))
		return;
	pthread_mutex_lock(&loop->lock);
	task = STAILQ_FIRST(&loop->tasks);
	STAILQ_REMOVE_HEAD(&loop->tasks, link);
	pthread_mutex_unlock(&loop->lock);
	task->run(task);
}

int bg_loop_init(struct bg_loop *loop, struct bg_error *err)
{
	struct event_config *settings = event_config_new();
	struct event *woken = NULL;

	if (!settings)
		return bg_fail_memory(err);
	/* With a cached clock, the reply to a request that took long would time out at once. */
	event_config_set_flag(settings, EVENT_BASE_FLAG_NO_CACHE_TIME);
	loop->base = event_base_new_with_config(settings);
	event_config_free(settings);
	pthread_mutex_init(&loop->lock, NULL);
	STAILQ_INIT(&loop->tasks);
	loop->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
	if (loop->base && loop->wake_fd >= 0)
		woken = event_new(loop->base, loop->wake_fd, EV_READ | EV_PERSIST, run_task, loop);
	return !woken || event_add(woken, NULL) ? bg_fail_errno(err, "cannot start the event loop")
						: 0;
}

struct work {
	struct bg_loop *loop;
	void (*run)(void *context);
	void (*done)(void *context);
	void *context;
	pthread_t thread;
	struct bg_task finished;
};

static void *run_work(void *context)
{
	struct work *work = context;

	work->run(work->context);
	bg_loop_post(work->loop, &work->finished);
	return NULL;
}

static void finish_work(struct bg_task *task)
{
	bg_autofree struct work *work = bg_container_of(task, struct work, finished);

	pthread_join(work->thread, NULL);
	if (work->done)
		work->done(work->context);
}

int bg_work_start(struct bg_loop *loop, void (*run)(void *context), void (*done)(void *context),
		  void *context, struct bg_error *err)
{
	struct work *work = malloc(sizeof(*work));
	int failure;

	if (!work)
		return bg_fail_memory(err);
	*work = (struct work){.loop = loop,
			      .run = run,
			      .done = done,
			      .context = context,
			      .finished.run = finish_work};
	failure = pthread_create(&work->thread, NULL, run_work, work);
	if (!failure)
		return 0;
	free(work);
	errno = failure;
	return bg_fail_errno(err, "cannot start a thread");
}

void bg_work_run(struct bg_loop *loop, void (*run)(void *context), void (*done)(void *context),
		 void *context)
{
	struct bg_error ignored;

	if (!bg_work_start(loop, run, done, context, &ignored))
		return;
	run(context);
	if (done)
		done(context);
}

void bg_loop_call_finish(struct bg_loop_call *call, int rc, const struct bg_error *err)
{
	call->rc = rc;
	if (rc && err != call->err)
		*call->err = *err;
	sem_post(&call->finished);
}

static void run_call(struct bg_task *task)
{
	struct bg_loop_call *call = bg_container_of(task, struct bg_loop_call, task);
	int rc = call->run(call, call->err);

	if (rc != BG_LATER)
		bg_loop_call_finish(call, rc, call->err);
}

int bg_on_loop(struct bg_loop *loop, int (*run)(struct bg_loop_call *call, struct bg_error *err),
	       void *context, struct bg_error *err)
{
	struct bg_loop_call call = {
		.run = run, .context = context, .task.run = run_call, .err = err};

	sem_init(&call.finished, 0, 0);
	bg_loop_post(loop, &call.task);
	TEMP_FAILURE_RETRY(sem_wait(&call.finished));
	sem_destroy(&call.finished);
	return call.rc;
}
