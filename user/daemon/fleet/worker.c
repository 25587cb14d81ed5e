/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* A worker's jobs, and what it does between them. */

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/fleet/node.h"

enum { FIRST_RETRY_MS = 250, LAST_RETRY_MS = 30000 };

int64_t bg_longer_pause(int64_t pause)
{
	return MIN(MAX(2 * pause, FIRST_RETRY_MS), LAST_RETRY_MS);
}

void bg_worker_submit(struct bg_worker *worker, struct bg_job *job)
{
	bg_node_locked(worker->node);

	job->queued_at = bg_boot_ms();
	STAILQ_INSERT_TAIL(&worker->jobs, job, link);
	pthread_cond_signal(&worker->wake);
}

int bg_worker_follow(struct bg_worker *worker, const struct bg_manifest *manifest,
		     struct bg_error *err)
{
	int rc;

	if (manifest->revision < worker->applied.revision + !worker->is_in_doubt)
		return 0;
	rc = worker->kind->follow(worker, manifest, err);
	if (rc)
		return bg_fail_in(err, rc, "cannot apply revision %" PRIu64, manifest->revision);
	bg_worker_mark_applied(worker, manifest);
	return 0;
}

static int finish_job(struct bg_loop_call *call, bg_unused struct bg_error *err)
{
	struct bg_job *job = call->context;

	job->finish(job);
	return 0;
}

static void run_job(struct bg_worker *worker, struct bg_job *job)
{
	struct bg_manifest before, after;
	struct bg_error err;

	if (worker->node->is_stopping)
		job->rc =
			bg_fail(&job->err, -EAGAIN, "the fleet's configuration changed: try again");
	else
		job->rc = job->run(worker, job, &job->err);
	bg_on_loop(bg_node_loop(worker->node), finish_job, job, &err);
	while (worker->kind->collect_garbage && worker->after.revision) {
		before = worker->before;
		after = worker->after;
		worker->after.revision = 0;
		if (worker->kind->collect_garbage(worker, &before, &after, &err))
			bg_log("fleet: unused chunks are left for the next change: %s",
			       err.message);
	}
}

/* NULL once the time is up, or the worker has been woken. */
static struct bg_job *await_job(struct bg_worker *worker, int64_t until)
{
	int64_t end = bg_clock_ns(CLOCK_MONOTONIC) + MAX(until - bg_boot_ms(), 0) * 1000000;
	struct timespec deadline = {end / 1000000000, end % 1000000000};
	struct bg_node *node = worker->node;
	struct bg_job *job;
	bg_node_locked(node);

	while (STAILQ_EMPTY(&worker->jobs) && !worker->is_woken && !node->is_stopping &&
	       !pthread_cond_timedwait(&worker->wake, &node->lock, &deadline))
		continue;
	job = STAILQ_FIRST(&worker->jobs);
	if (job)
		STAILQ_REMOVE_HEAD(&worker->jobs, link);
	else
		worker->is_woken = false;
	return job;
}

bool bg_worker_rest(struct bg_worker *worker, int64_t until)
{
	/* Read first, as no job is added once it is set. */
	bool is_stopping = worker->node->is_stopping;

	for (struct bg_job *job; (job = await_job(worker, until));) {
		run_job(worker, job);
		if (!is_stopping)
			return true;
	}
	return !is_stopping;
}
