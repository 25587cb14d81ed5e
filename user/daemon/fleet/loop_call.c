/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Lanes reach the loop through a pipe of pointers. Each waits, so the pipe never fills. */

#include <fcntl.h>

#include "daemon/fleet/node.h"

static int ends[2] = {-1, -1};

void bg_loop_call_finish(struct bg_loop_call *errand, int rc, const struct bg_error *err)
{
	errand->rc = rc;
	if (rc && err != errand->err)
		*errand->err = *err;
	sem_post(&errand->finished);
}

static void on_errand(int fd, bg_unused short events, void *daemon)
{
	void *pointer;
	struct bg_loop_call *errand;
	int rc;

	if (read(fd, &pointer, sizeof(pointer)) != sizeof(pointer))
		return;
	errand = pointer;
	errand->daemon = daemon;
	rc = errand->run(errand, errand->err);
	if (rc != BG_LATER)
		bg_loop_call_finish(errand, rc, errand->err);
}

int bg_loop_calls_start(struct bg_daemon *daemon, struct bg_error *err)
{
	static struct event *readable;

	if (ends[0] < 0 && pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		return bg_fail_errno(err, "cannot make a pipe");
	readable = readable
			   ?: event_new(daemon->loop, ends[0], EV_READ | EV_PERSIST, on_errand,
					daemon);
	return !readable || event_add(readable, NULL) ? bg_fail_memory(err) : 0;
}

int bg_on_loop(int (*run)(struct bg_loop_call *errand, struct bg_error *err), void *context,
	       struct bg_error *err)
{
	struct bg_loop_call errand = {run, .context = context, .err = err};
	void *pointer = &errand;

	sem_init(&errand.finished, 0, 0);
	if (TEMP_FAILURE_RETRY(write(ends[1], &pointer, sizeof(pointer))) < 0)
		return bg_fail_errno(err, "cannot reach the event loop");
	TEMP_FAILURE_RETRY(sem_wait(&errand.finished));
	sem_destroy(&errand.finished);
	return errand.rc;
}
