/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#pragma once

/*
 * This host's part in a fleet. Three threads, called lanes, do all that blocks: one keeps the link
 * to NATS, one follows and publishes lists, and one bans, so that no ban waits for a download.
 * Lanes never touch the daemon: they send errands to the loop and wait for them.
 */

#include <pthread.h>
#include <semaphore.h>

#include "daemon/fleet/records.h"
#include "fleet/blobs.h"
#include "fleet/report.h"

enum bg_lane_id { BG_LANE_LINK, BG_LANE_LISTS, BG_LANE_HOLDS, BG_LANES };

struct bg_lane;

struct bg_job {
	/* On the lane. */
	int (*run)(struct bg_lane *lane, struct bg_job *job, struct bg_error *err);
	/* On the loop, exactly once. It frees the job. */
	void (*finish)(struct bg_job *job);
	int rc;
	struct bg_error err;
	/* On the boot clock. */
	int64_t queued_at;
	STAILQ_ENTRY(bg_job) link;
};

struct bg_lane_kind {
	const char *name;
	/* Makes this host enforce the lane's part of `head`. NULL for the link. */
	int (*follow)(struct bg_lane *lane, const struct bg_head *head, struct bg_error *err);
	/* After a job has published: removes what the store no longer needs. */
	int (*tidy)(struct bg_lane *lane, const struct bg_head *before, const struct bg_head *after,
		    struct bg_error *err);
};

extern const struct bg_lane_kind bg_lists_lane, bg_holds_lane;

struct bg_lane {
	struct bg_member *member;
	const struct bg_lane_kind *kind;

	/* Under the member's lock. Only the lane writes `applied`, so it may read that freely. */
	STAILQ_HEAD(, bg_job) jobs;
	pthread_cond_t wake;
	bool is_woken, is_failing;
	struct bg_head applied;
	/* What is enforced may differ from `applied`. */
	_Atomic bool is_in_doubt;

	/* The lane's own: the heads around its last publishing, until it has tidied up. */
	struct bg_head before, after;
};

struct bg_member {
	/* Constant. */
	struct bg_daemon *daemon;
	json_t *settings;
	const char *fleet, *host;
	int64_t heartbeat_ms;
	bg_trusted_keys trusted;
	struct bg_broker_listener listener;
	/* NULL while the host is leaving a fleet. */
	struct bg_broker *broker;

	pthread_mutex_t lock;
	struct bg_lane lanes[BG_LANES];
	_Atomic bool is_stopping;
	_Atomic int lanes_running, threads;
	/* The newest head that has been seen. It never goes back. */
	struct bg_head newest;
	/* On the boot clock: since when `newest` has been ahead, and the store's last answer. */
	int64_t behind_since, contact_at;
	bool is_connected;
	struct bg_host_report report;
	/* With `host_metrics`: the rows of every host. */
	json_t *hosts;
};

#define bg_member_locked(member) \
	bg_scoped(bg_member_unlock) bg_unused struct bg_member *locked = bg_member_lock(member)

static inline struct bg_member *bg_member_lock(struct bg_member *member)
{
	pthread_mutex_lock(&member->lock);
	return member;
}

static inline void bg_member_unlock(struct bg_member **member)
{
	pthread_mutex_unlock(&(*member)->lock);
}

/* On the loop. */

/* NULL `settings` make a member with no link, which applies the empty head on request. */
int bg_member_start(struct bg_member **member, struct bg_daemon *daemon, const json_t *settings,
		    struct bg_error *err);
/* Returns at once. */
void bg_member_stop(struct bg_member *member);
/* Frees a stopped member and returns true, unless it still has threads. */
bool bg_member_reap(struct bg_member *member);
/* The running one, or NULL. */
struct bg_member *bg_fleet_member(void);
int bg_fleet_find_publisher(struct bg_member **member, struct bg_error *err);
void bg_fleet_protect_servers(struct bg_daemon *daemon, json_t *addresses);
void bg_lane_submit(struct bg_lane *lane, struct bg_job *job);
int bg_lane_record(struct bg_lane *lane, const struct bg_head *head, struct bg_error *err);

/* On any thread. */

void bg_lane_wake(struct bg_lane *lane);
/* Takes the head if it is newer. One that is older is no error. */
int bg_member_offer(struct bg_member *member, const struct bg_head *head, struct bg_error *err);
/* Logs it, once, and makes it the host's last error. */
void bg_member_note_error(struct bg_member *member, const struct bg_error *err);
struct bg_host_report bg_member_report(struct bg_member *member);

/* On a lane. */

/* Whether the lane is failing, and why. */
void bg_lane_note(struct bg_lane *lane, int rc, const struct bg_error *err);
/* Follows the head, unless the lane has reached it already. */
int bg_lane_follow(struct bg_lane *lane, const struct bg_head *head, struct bg_error *err);
void bg_lane_mark_applied(struct bg_lane *lane, const struct bg_head *head);
/* Serves jobs until the boot clock reaches `until` or the lane is woken. False when it must end. */
bool bg_lane_rest(struct bg_lane *lane, int64_t until);
void bg_link_run(struct bg_lane *lane);
/* The rows of `bloomgate fleet`, this host's among them. */
int bg_link_read_hosts(struct bg_member *member, json_t **hosts, struct bg_error *err);

/* Errands. */

enum { BG_LATER = 1 };

struct bg_errand {
	/* On the loop. After returning BG_LATER, it must see that bg_errand_finish() is called. */
	int (*run)(struct bg_errand *errand, struct bg_error *err);
	struct bg_daemon *daemon;
	void *context;
	int rc;
	struct bg_error *err;
	sem_t finished;
};

/* Once, on the loop. */
int bg_errands_start(struct bg_daemon *daemon, struct bg_error *err);
int bg_on_loop(int (*run)(struct bg_errand *errand, struct bg_error *err), void *context,
	       struct bg_error *err);
/* `err` may be NULL for success. */
void bg_errand_finish(struct bg_errand *errand, int rc, const struct bg_error *err);
