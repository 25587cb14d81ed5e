/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/fleet/node.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"

enum { FIRST_RETRY_MS = 250, LAST_RETRY_MS = 30000, IDLE_MS = 3600000 };

static const struct bg_worker_kind link_lane = {"link"};

static void wake(struct bg_worker *lane)
{
	lane->is_woken = true;
	pthread_cond_signal(&lane->wake);
}

void bg_worker_wake(struct bg_worker *lane)
{
	bg_node_locked(lane->member);

	wake(lane);
}

void bg_worker_submit(struct bg_worker *lane, struct bg_job *job)
{
	bg_node_locked(lane->member);

	job->queued_at = bg_boot_ms();
	STAILQ_INSERT_TAIL(&lane->jobs, job, link);
	pthread_cond_signal(&lane->wake);
}

int bg_node_offer(struct bg_node *member, const struct bg_manifest *head, struct bg_error *err)
{
	const struct bg_manifest *newest = &member->newest;
	bg_node_locked(member);

	if (newest->revision && strcmp(head->lineage, newest->lineage) != 0)
		return bg_fail(err, -ESTALE,
			       "host '%s' has started the fleet afresh in an emptied store",
			       head->publisher);
	if (head->revision == newest->revision && !bg_manifest_equals(head, newest))
		return bg_fail(err, -ESTALE,
			       "hosts '%s' and '%s' have both signed revision %" PRIu64,
			       newest->publisher, head->publisher, head->revision);
	if (head->revision <= newest->revision)
		return 0;
	member->newest = *head;
	member->behind_since = member->behind_since ?: bg_boot_ms();
	wake(&member->lanes[BG_WORKER_ENTRIES]);
	return 0;
}

void bg_node_note_error(struct bg_node *member, const struct bg_error *err)
{
	struct bg_host_report *report = &member->report;
	int64_t now = bg_wall_ms();
	bg_node_locked(member);

	if (strncmp(report->error, err->message, sizeof(report->error) - 1) != 0 ||
	    now - report->error_at > IDLE_MS)
		bg_log("fleet: %s", err->message);
	bg_copy_string(report->error, err->message);
	report->error_at = now;
}

void bg_worker_note(struct bg_worker *lane, int rc, const struct bg_error *err)
{
	if (rc)
		bg_node_note_error(lane->member, err);
	bg_node_locked(lane->member);

	lane->is_failing = rc;
}

struct bg_host_report bg_node_report(struct bg_node *member)
{
	bg_node_locked(member);

	member->report.time = bg_wall_ms();
	member->report.failing = false;
	for (int id = 0; id < BG_WORKERS; id++)
		member->report.failing |= member->lanes[id].is_failing;
	return member->report;
}

static uint64_t applied_revision(const struct bg_node *member)
{
	return MIN(member->lanes[BG_WORKER_LISTS].applied.revision,
		   member->lanes[BG_WORKER_ENTRIES].applied.revision);
}

void bg_worker_mark_applied(struct bg_worker *lane, const struct bg_manifest *head)
{
	struct bg_node *member = lane->member;
	bg_node_locked(member);

	lane->applied = *head;
	lane->is_failing = false;
	if (applied_revision(member) > member->report.revision)
		member->report.delay_ms = MAX(bg_wall_ms() - head->time, 0);
	member->report.revision = applied_revision(member);
	if (member->report.revision == member->newest.revision)
		member->behind_since = 0;
}

json_t *bg_manifest_record(const struct bg_manifest *head)
{
	return head->revision ? bg_manifest_json(head) : json_null();
}

int bg_worker_follow(struct bg_worker *lane, const struct bg_manifest *head, struct bg_error *err)
{
	int rc;

	if (head->revision < lane->applied.revision + !lane->is_in_doubt)
		return 0;
	rc = lane->kind->follow(lane, head, err);
	if (rc)
		return bg_fail_in(err, rc, "cannot apply revision %" PRIu64, head->revision);
	bg_worker_mark_applied(lane, head);
	return 0;
}

static int finish_job(struct bg_loop_call *errand, bg_unused struct bg_error *err)
{
	struct bg_job *job = errand->context;

	job->finish(job);
	return 0;
}

static void run_job(struct bg_worker *lane, struct bg_job *job)
{
	struct bg_manifest before, after;
	struct bg_error err;

	if (lane->member->is_stopping)
		job->rc =
			bg_fail(&job->err, -EAGAIN, "the fleet's configuration changed: try again");
	else
		job->rc = job->run(lane, job, &job->err);
	bg_on_loop(bg_node_loop(lane->member), finish_job, job, &err);
	while (lane->after.revision) {
		before = lane->before;
		after = lane->after;
		lane->after.revision = 0;
		if (lane->kind->tidy(lane, &before, &after, &err))
			bg_log("fleet: tidying the store is left for the next change: %s",
			       err.message);
	}
}

/* NULL once the time is up, or the lane has been woken. */
static struct bg_job *await_job(struct bg_worker *lane, int64_t until)
{
	int64_t end = bg_clock_ns(CLOCK_MONOTONIC) + MAX(until - bg_boot_ms(), 0) * 1000000;
	struct timespec deadline = {end / 1000000000, end % 1000000000};
	struct bg_node *member = lane->member;
	struct bg_job *job;
	bg_node_locked(member);

	while (STAILQ_EMPTY(&lane->jobs) && !lane->is_woken && !member->is_stopping &&
	       !pthread_cond_timedwait(&lane->wake, &member->lock, &deadline))
		continue;
	job = STAILQ_FIRST(&lane->jobs);
	if (job)
		STAILQ_REMOVE_HEAD(&lane->jobs, link);
	else
		lane->is_woken = false;
	return job;
}

bool bg_worker_rest(struct bg_worker *lane, int64_t until)
{
	/* Read first, as no job is added once it is set. */
	bool is_stopping = lane->member->is_stopping;

	for (struct bg_job *job; (job = await_job(lane, until));) {
		run_job(lane, job);
		if (!is_stopping)
			return true;
	}
	return !is_stopping;
}

/* Lists trail the holds, so that a list never arrives before an allow that was published first. */
static void find_target(struct bg_worker *lane, struct bg_manifest *head)
{
	const struct bg_worker *holds = &lane->member->lanes[BG_WORKER_ENTRIES];
	bg_node_locked(lane->member);

	*head = lane == holds || holds->is_failing ? lane->member->newest : holds->applied;
}

static void keep_following(struct bg_worker *lane)
{
	struct bg_node *member = lane->member;
	int64_t pause = 0, retry_at = 0;
	uint64_t failed_serial = 0;
	struct bg_manifest head;
	struct bg_error err;
	int rc = 0;

	do {
		find_target(lane, &head);
		/* Lists that this host cannot take are not downloaded again with every ban. */
		if (rc && rc != -EAGAIN && lane->kind == &bg_lists_worker &&
		    head.lists.serial == failed_serial && bg_boot_ms() < retry_at)
			continue;
		rc = head.revision && !member->is_stopping ? bg_worker_follow(lane, &head, &err)
							   : 0;
		bg_worker_note(lane, rc, &err);
		if (lane->kind == &bg_entries_worker)
			bg_worker_wake(&member->lanes[BG_WORKER_LISTS]);
		failed_serial = head.lists.serial;
		pause = rc ? MIN(MAX(2 * pause, FIRST_RETRY_MS), LAST_RETRY_MS) : 0;
		retry_at = bg_boot_ms() + (pause ?: IDLE_MS);
	} while (bg_worker_rest(lane, retry_at));
}

static void *run_lane(void *context)
{
	struct bg_worker *lane = context;
	struct bg_node *member = lane->member;

	if (lane->kind->follow)
		keep_following(lane);
	else if (member->broker)
		bg_link_run(lane);
	/* The last one out closes the connection, which may block. */
	if (!--member->lanes_running)
		bg_broker_free(member->broker);
	member->threads--;
	return NULL;
}

static void on_announcement(struct bg_span message, void *context)
{
	struct bg_node *member = context;
	struct bg_manifest head;
	struct bg_error err;

	if (bg_manifest_open(&head, message, member->fleet, &member->trusted, &err) ||
	    bg_node_offer(member, &head, &err)) {
		bg_error_prefix(&err, "refused a revision");
		bg_node_note_error(member, &err);
	}
}

static void on_disconnection(void *context)
{
	bg_worker_wake(&((struct bg_node *)context)->lanes[BG_WORKER_LINK]);
}

/* The newer of the two records is where this host stood, and it accepts nothing older. */
static int load_record(struct bg_worker *lane, struct bg_error *err)
{
	struct bg_node *member = lane->member;
	const struct bg_records *records = &member->owner->core->records;
	const json_t *record = bg_record(records, BG_FLEET_RECORDS, lane->kind->name);
	struct bg_manifest head;
	int rc = bg_record_check(records, BG_FLEET_RECORDS, lane->kind->name, err);

	if (rc || !record)
		return rc;
	lane->is_in_doubt = strcmp(bg_json_string(record, "fleet"), member->fleet) != 0;
	if (lane->is_in_doubt)
		return 0;
	rc = bg_manifest_from_json(&head, record, err);
	if (rc)
		return bg_fail_in(err, rc, "the catalog's record of the fleet");
	lane->applied = head;
	if (head.revision > member->newest.revision)
		member->newest = head;
	member->report.revision = applied_revision(member);
	return 0;
}

static int configure(struct bg_node *member, const struct bg_fleet_settings *settings,
		     struct bg_error *err)
{
	if (settings &&
	    !bg_options_copy(bg_fleet_option_table, &member->settings, settings, BG_ALL_OPTIONS))
		return bg_fail_memory(err);
	member->fleet = member->settings.name ?: "";
	member->host = member->settings.host ?: "";
	member->heartbeat_ms = member->report.heartbeat_ms = member->settings.heartbeat;
	member->listener = (struct bg_broker_listener){on_announcement, on_disconnection, member};
	bg_array_each(text, &member->settings.trust) {
		struct bg_public_key key;

		if (!bg_public_key_parse(&key, *text, err) && !bg_array_push(&member->trusted, key))
			return bg_fail_memory(err);
	}
	if (settings && !(member->broker = bg_broker_new(&member->settings, &member->listener)))
		return bg_fail_memory(err);
	return load_record(&member->lanes[BG_WORKER_LISTS], err)
		       ?: load_record(&member->lanes[BG_WORKER_ENTRIES], err);
}

/* Signals are blocked in the lanes, and so in the NATS client's threads too. */
static int start_lanes(struct bg_node *member, struct bg_error *err)
{
	sigset_t all, usual;
	pthread_t thread;
	int failure = 0;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	for (int id = BG_WORKERS; !failure && id--;) {
		member->threads++;
		member->lanes_running++;
		failure = pthread_create(&thread, NULL, run_lane, &member->lanes[id]);
		member->threads -= !!failure;
		member->lanes_running -= !!failure;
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
	static const struct bg_worker_kind *const kinds[] = {&link_lane, &bg_lists_worker,
							     &bg_entries_worker};
	struct bg_node *member = *made = calloc(1, sizeof(*member));
	pthread_condattr_t monotonic;
	int rc;

	if (!member)
		return bg_fail_memory(err);
	member->owner = fleet;
	pthread_mutex_init(&member->lock, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	for (int id = 0; id < BG_WORKERS; id++) {
		member->lanes[id] = (struct bg_worker){member, kinds[id]};
		pthread_cond_init(&member->lanes[id].wake, &monotonic);
		STAILQ_INIT(&member->lanes[id].jobs);
	}
	pthread_condattr_destroy(&monotonic);
	rc = configure(member, settings, err) ?: start_lanes(member, err);
	if (rc)
		bg_node_stop(member);
	return rc;
}

void bg_node_stop(struct bg_node *member)
{
	bg_node_locked(member);

	member->is_stopping = true;
	for (int id = 0; id < BG_WORKERS; id++)
		wake(&member->lanes[id]);
}

bool bg_node_reap(struct bg_node *member)
{
	if (member->threads)
		return false;
	bg_options_free(bg_fleet_option_table, &member->settings);
	json_decref(member->hosts);
	free(member->trusted.items);
	free(member);
	return true;
}
