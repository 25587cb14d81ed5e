/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/* The event loop, and the ways on to it from other threads and off it to them. */

#include <event2/event.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <sys/queue.h>

#include "base/error.h"

/* The struct that has `pointer` as that member. */
#define bg_container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Something to run on the loop. Its owner provides the memory, so posting it cannot fail. */
struct bg_task {
	void (*run)(struct bg_task *task);
	STAILQ_ENTRY(bg_task) link;
};

struct bg_loop {
	struct event_base *base;
	pthread_mutex_t lock;
	STAILQ_HEAD(, bg_task) tasks;
	int wake_fd;
};

int bg_loop_init(struct bg_loop *loop, struct bg_error *err);
/* On any thread. Tasks run in order, one for each turn of the loop, and never from within this. */
void bg_loop_post(struct bg_loop *loop, struct bg_task *task);

/*
 * Calls `run` on a new thread, and then `done` on the loop. After a failure it calls neither.
 * `run` may have ended before this returns, so the result must not be stored where `run` writes.
 */
int bg_work_start(struct bg_loop *loop, void (*run)(void *context), void (*done)(void *context),
		  void *context, struct bg_error *err);
/* The same for work that must be done: without a thread it calls both here. `done` may be NULL. */
void bg_work_run(struct bg_loop *loop, void (*run)(void *context), void (*done)(void *context),
		 void *context);

enum { BG_LATER = 1 };

/* A call from another thread, which waits for its result. */
struct bg_loop_call {
	/* On the loop. After returning BG_LATER, it must see that bg_loop_call_finish() is called.
	 */
	int (*run)(struct bg_loop_call *call, struct bg_error *err);
	void *context;

	struct bg_task task;
	int rc;
	struct bg_error *err;
	sem_t finished;
};

int bg_on_loop(struct bg_loop *loop, int (*run)(struct bg_loop_call *call, struct bg_error *err),
	       void *context, struct bg_error *err);
/* `err` may be NULL for success. */
void bg_loop_call_finish(struct bg_loop_call *call, int rc, const struct bg_error *err);
