/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/fleet/node.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"

enum { FIRST_RETRY_MS = 250, LAST_RETRY_MS = 30000, IDLE_MS = 3600000 };

static const struct bg_worker_kind link_worker = {"link"};

static void wake(struct bg_worker *worker)
{
	worker->is_woken = true;
	pthread_cond_signal(&worker->wake);
}

void bg_worker_wake(struct bg_worker *worker)
{
	bg_node_locked(worker->node);

	wake(worker);
}

void bg_worker_submit(struct bg_worker *worker, struct bg_job *job)
{
	bg_node_locked(worker->node);

	job->queued_at = bg_boot_ms();
	STAILQ_INSERT_TAIL(&worker->jobs, job, link);
	pthread_cond_signal(&worker->wake);
}

int bg_node_offer(struct bg_node *node, const struct bg_manifest *manifest, struct bg_error *err)
{
	const struct bg_manifest *newest = &node->newest;
	bg_node_locked(node);

	if (newest->revision && strcmp(manifest->lineage, newest->lineage) != 0)
		return bg_fail(err, -ESTALE,
			       "host '%s' has started the fleet afresh in an emptied store",
			       manifest->publisher);
	if (manifest->revision == newest->revision && !bg_manifest_equals(manifest, newest))
		return bg_fail(err, -ESTALE,
			       "hosts '%s' and '%s' have both signed revision %" PRIu64,
			       newest->publisher, manifest->publisher, manifest->revision);
	if (manifest->revision <= newest->revision)
		return 0;
	node->newest = *manifest;
	node->behind_since = node->behind_since ?: bg_boot_ms();
	wake(&node->workers[BG_WORKER_ENTRIES]);
	return 0;
}

void bg_node_note_error(struct bg_node *node, const struct bg_error *err)
{
	struct bg_host_report *report = &node->report;
	int64_t now = bg_wall_ms();
	bg_node_locked(node);

	if (strncmp(report->error, err->message, sizeof(report->error) - 1) != 0 ||
	    now - report->error_at > IDLE_MS)
		bg_log("fleet: %s", err->message);
	bg_copy_string(report->error, err->message);
	report->error_at = now;
}

void bg_worker_note(struct bg_worker *worker, int rc, const struct bg_error *err)
{
	if (rc)
		bg_node_note_error(worker->node, err);
	bg_node_locked(worker->node);

	worker->is_failing = rc;
}

struct bg_host_report bg_node_report(struct bg_node *node)
{
	bg_node_locked(node);

	node->report.time = bg_wall_ms();
	node->report.failing = false;
	for (int id = 0; id < BG_WORKERS; id++)
		node->report.failing |= node->workers[id].is_failing;
	return node->report;
}

static uint64_t applied_revision(const struct bg_node *node)
{
	return MIN(node->workers[BG_WORKER_LISTS].applied.revision,
		   node->workers[BG_WORKER_ENTRIES].applied.revision);
}

void bg_worker_mark_applied(struct bg_worker *worker, const struct bg_manifest *manifest)
{
	struct bg_node *node = worker->node;
	bg_node_locked(node);

	worker->applied = *manifest;
	worker->is_failing = false;
	if (applied_revision(node) > node->report.revision)
		node->report.delay_ms = MAX(bg_wall_ms() - manifest->time, 0);
	node->report.revision = applied_revision(node);
	if (node->report.revision == node->newest.revision)
		node->behind_since = 0;
}

json_t *bg_manifest_record(const struct bg_manifest *manifest)
{
	return manifest->revision ? bg_manifest_json(manifest) : json_null();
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
	while (worker->after.revision) {
		before = worker->before;
		after = worker->after;
		worker->after.revision = 0;
		if (worker->kind->collect_garbage(worker, &before, &after, &err))
			bg_log("fleet: tidying the store is left for the next change: %s",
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

/* Lists trail the holds, so that a list never arrives before an allow that was published first. */
static void find_target(struct bg_worker *worker, struct bg_manifest *manifest)
{
	const struct bg_worker *entries = &worker->node->workers[BG_WORKER_ENTRIES];
	bg_node_locked(worker->node);

	*manifest =
		worker == entries || entries->is_failing ? worker->node->newest : entries->applied;
}

static void keep_following(struct bg_worker *worker)
{
	struct bg_node *node = worker->node;
	int64_t pause = 0, retry_at = 0;
	uint64_t failed_serial = 0;
	struct bg_manifest manifest;
	struct bg_error err;
	int rc = 0;

	do {
		find_target(worker, &manifest);
		/* Lists that this host cannot take are not downloaded again with every ban. */
		if (rc && rc != -EAGAIN && worker->kind == &bg_lists_worker &&
		    manifest.lists.serial == failed_serial && bg_boot_ms() < retry_at)
			continue;
		rc = manifest.revision && !node->is_stopping
			     ? bg_worker_follow(worker, &manifest, &err)
			     : 0;
		bg_worker_note(worker, rc, &err);
		if (worker->kind == &bg_entries_worker)
			bg_worker_wake(&node->workers[BG_WORKER_LISTS]);
		failed_serial = manifest.lists.serial;
		pause = rc ? MIN(MAX(2 * pause, FIRST_RETRY_MS), LAST_RETRY_MS) : 0;
		retry_at = bg_boot_ms() + (pause ?: IDLE_MS);
	} while (bg_worker_rest(worker, retry_at));
}

static void *run_worker(void *context)
{
	struct bg_worker *worker = context;
	struct bg_node *node = worker->node;

	if (worker->kind->follow)
		keep_following(worker);
	else if (node->broker)
		bg_link_run(worker);
	/* The last one out closes the connection, which may block. */
	if (!--node->workers_running)
		bg_broker_free(node->broker);
	node->threads--;
	return NULL;
}

static void on_announcement(struct bg_span message, void *context)
{
	struct bg_node *node = context;
	struct bg_manifest manifest;
	struct bg_error err;

	if (bg_manifest_open(&manifest, message, node->fleet, &node->trusted, &err) ||
	    bg_node_offer(node, &manifest, &err)) {
		bg_error_prefix(&err, "refused a revision");
		bg_node_note_error(node, &err);
	}
}

static void on_disconnection(void *context)
{
	bg_worker_wake(&((struct bg_node *)context)->workers[BG_WORKER_LINK]);
}

/* The newer of the two records is where this host stood, and it accepts nothing older. */
static int load_record(struct bg_worker *worker, struct bg_error *err)
{
	struct bg_node *node = worker->node;
	const struct bg_records *records = &node->owner->core->records;
	const json_t *record = bg_record(records, BG_FLEET_RECORDS, worker->kind->name);
	struct bg_manifest manifest;
	int rc = bg_record_check(records, BG_FLEET_RECORDS, worker->kind->name, err);

	if (rc || !record)
		return rc;
	worker->is_in_doubt = strcmp(bg_json_string(record, "fleet"), node->fleet) != 0;
	if (worker->is_in_doubt)
		return 0;
	rc = bg_manifest_from_json(&manifest, record, err);
	if (rc)
		return bg_fail_in(err, rc, "the catalog's record of the fleet");
	worker->applied = manifest;
	if (manifest.revision > node->newest.revision)
		node->newest = manifest;
	node->report.revision = applied_revision(node);
	return 0;
}

static int configure(struct bg_node *node, const struct bg_fleet_settings *settings,
		     struct bg_error *err)
{
	if (settings &&
	    !bg_options_copy(bg_fleet_option_table, &node->settings, settings, BG_ALL_OPTIONS))
		return bg_fail_memory(err);
	node->fleet = node->settings.name ?: "";
	node->host = node->settings.host ?: "";
	node->heartbeat_ms = node->report.heartbeat_ms = node->settings.heartbeat;
	node->listener = (struct bg_broker_listener){on_announcement, on_disconnection, node};
	bg_array_each(text, &node->settings.trust) {
		struct bg_public_key key;

		if (!bg_public_key_parse(&key, *text, err) && !bg_array_push(&node->trusted, key))
			return bg_fail_memory(err);
	}
	if (settings && !(node->broker = bg_broker_new(&node->settings, &node->listener)))
		return bg_fail_memory(err);
	return load_record(&node->workers[BG_WORKER_LISTS], err)
		       ?: load_record(&node->workers[BG_WORKER_ENTRIES], err);
}

/* Signals are blocked in the workers, and so in the NATS client's threads too. */
static int start_workers(struct bg_node *node, struct bg_error *err)
{
	sigset_t all, usual;
	pthread_t thread;
	int failure = 0;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	for (int id = BG_WORKERS; !failure && id--;) {
		node->threads++;
		node->workers_running++;
		failure = pthread_create(&thread, NULL, run_worker, &node->workers[id]);
		node->threads -= !!failure;
		node->workers_running -= !!failure;
		if (!failure)
			pthread_detach(thread);
	}
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	errno = failure;
	return failure ? bg_fail_errno(err, "cannot start a thread") : 0;
}

int bg_node_start(struct bg_node **made, struct bg_fleet *fleet,
		  const struct bg_fleet_settings *settings, struct bg_error *err)
{
	static const struct bg_worker_kind *const kinds[] = {&link_worker, &bg_lists_worker,
							     &bg_entries_worker};
	struct bg_node *node = *made = calloc(1, sizeof(*node));
	pthread_condattr_t monotonic;
	int rc;

	if (!node)
		return bg_fail_memory(err);
	node->owner = fleet;
	pthread_mutex_init(&node->lock, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	for (int id = 0; id < BG_WORKERS; id++) {
		node->workers[id] = (struct bg_worker){node, kinds[id]};
		pthread_cond_init(&node->workers[id].wake, &monotonic);
		STAILQ_INIT(&node->workers[id].jobs);
	}
	pthread_condattr_destroy(&monotonic);
	rc = configure(node, settings, err) ?: start_workers(node, err);
	if (rc)
		bg_node_stop(node);
	return rc;
}

void bg_node_stop(struct bg_node *node)
{
	bg_node_locked(node);

	node->is_stopping = true;
	for (int id = 0; id < BG_WORKERS; id++)
		wake(&node->workers[id]);
}

bool bg_node_reap(struct bg_node *node)
{
	if (node->threads)
		return false;
	bg_options_free(bg_fleet_option_table, &node->settings);
	json_decref(node->hosts);
	free(node->trusted.items);
	free(node);
	return true;
}
