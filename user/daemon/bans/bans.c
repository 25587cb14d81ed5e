/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Loads the holds at start, and clears away those that have ended. */

#include "daemon/bans/bans.h"

#include "base/clock.h"
#include "base/log.h"
#include "compile/names.h"
#include "daemon/core/clock.h"
#include "daemon/core/metrics.h"
#include "daemon/core/status.h"
#include "daemon/core/troubles.h"

enum { EXPIRED_PER_TURN = 2000 };

struct ended_hold {
	enum bg_entry_kind kind;
	struct bg_overlay_key key;
};

struct sweep {
	struct bg_daemon *daemon;
	bg_array(struct ended_hold) ended;
};

static struct event *sweep_again;
/* Those in the catalog that could not be read at start. The keys are owned. */
static bg_array(struct bg_entry) damaged;

struct bg_overlay_key bg_rule_overlay_key(const struct bg_daemon *daemon,
					  const struct bg_rule *rule)
{
	return bg_rule_is_address(rule) ? bg_prefix_key(rule->kind, rule->range)
					: bg_name_overlay_key(daemon->secret, rule);
}

uint64_t bg_entry_until(int64_t until)
{
	return until == BG_ENTRY_FOREVER ? BG_FOREVER : (uint64_t)bg_steady_to_boot(until);
}

int bg_entry_enforce(struct bg_daemon *daemon, enum bg_entry_kind kind,
		     const struct bg_overlay_key *key, int64_t until, struct bg_error *err)
{
	struct bg_overlay *overlay = bg_entry_overlay(daemon, kind);

	if (bg_overlay_until(overlay, key, bg_entry_flag(kind)) >= bg_entry_until(until))
		return 0;
	return bg_overlay_set(overlay, key, bg_entry_flag(kind), bg_entry_until(until), err);
}

int bg_entry_parse(const struct bg_daemon *daemon, const struct bg_entry *hold,
		   struct bg_overlay_key *key, struct bg_error *err)
{
	struct bg_rule rule;
	int rc = bg_rule_parse(&rule, hold->key, strlen(hold->key), err);

	if (!rc && bg_rule_is_address(&rule) && bg_range_prefix_length(rule.kind, rule.range) < 0)
		rc = bg_fail(err, -EINVAL, "it is no prefix");
	if (rc)
		return bg_fail_in(err, -EBADMSG, "the catalog's entry for '%s' is damaged",
				  bg_quote_string(hold->key).text);
	*key = bg_rule_overlay_key(daemon, &rule);
	return 0;
}

static int report_damaged(const struct bg_entry *hold, void *daemon, struct bg_error *err)
{
	struct bg_overlay_key key;
	int rc = bg_entry_parse(daemon, hold, &key, err);

	if (rc)
		bg_trouble_set(BG_TROUBLE_ENTRIES, "a ban or allow is not in force: %s",
			       err->message);
	return rc;
}

/* Reports one that is still stored, until the last has gone. */
static void review_damaged(struct bg_daemon *daemon)
{
	struct bg_error ignored;

	for (; damaged.count; damaged.count--) {
		const struct bg_entry *last = &damaged.items[damaged.count - 1];

		if (bg_catalog_entries_on(daemon->catalog, last, report_damaged, daemon, &ignored))
			return;
		free((char *)last->key);
	}
	bg_trouble_clear(BG_TROUBLE_ENTRIES);
}

static int load_hold(const struct bg_entry *hold, void *daemon, struct bg_error *err)
{
	struct bg_overlay_key key;
	char *text;

	if (!bg_entry_parse(daemon, hold, &key, err))
		return bg_entry_enforce(daemon, hold->kind, &key, hold->until, err);
	report_damaged(hold, daemon, err);
	text = strdup(hold->key);
	if (text && bg_array_push(&damaged, (struct bg_entry){hold->kind, text}))
		return 0;
	free(text);
	return bg_fail_memory(err);
}

static int note_ended(const struct bg_entry *hold, void *context, struct bg_error *err)
{
	struct ended_hold ended = {hold->kind};
	struct sweep *sweep = context;

	/* A damaged one was never in force. */
	if (bg_entry_parse(sweep->daemon, hold, &ended.key, err))
		return 0;
	return bg_array_push(&sweep->ended, ended) ? 0 : bg_fail_memory(err);
}

/* The kernel already ignores them. This frees their room, a little at a time. */
static void sweep_ended(struct bg_daemon *daemon)
{
	static bool failing;
	struct sweep sweep = {daemon};
	struct bg_error err;
	int rc = bg_catalog_expire_entries(daemon->catalog, bg_steady_ms(), EXPIRED_PER_TURN,
					   note_ended, &sweep, &err);
	uint64_t now = bg_boot_ms();

	for (size_t i = 0; !rc && i < sweep.ended.count; i++) {
		const struct ended_hold *ended = &sweep.ended.items[i];
		struct bg_overlay *overlay = bg_entry_overlay(daemon, ended->kind);

		if (bg_overlay_until(overlay, &ended->key, bg_entry_flag(ended->kind)) <= now)
			bg_overlay_unset(overlay, &ended->key, bg_entry_flag(ended->kind));
	}
	for (int id = 0; !rc && id < BG_OVERLAYS; id++)
		rc = bg_overlay_shrink(daemon->overlays[id], &err);
	if (rc && !failing)
		bg_log("cannot clear away expired bans: %s", err.message);
	failing = rc;
	if (!rc && sweep.ended.count == EXPIRED_PER_TURN)
		evtimer_add(sweep_again, &(struct timeval){.tv_usec = 1000});
	free(sweep.ended.items);
}

static void on_sweep_again(bg_unused int fd, bg_unused short events, void *daemon)
{
	sweep_ended(daemon);
}

/* Exemptions go in first, so that no ban is ever in force without its allow. */
static int start(struct bg_daemon *daemon, struct bg_error *err)
{
	int rc;

	sweep_again = evtimer_new(daemon->loop, on_sweep_again, daemon);
	if (!sweep_again)
		return bg_fail_memory(err);
	rc = bg_catalog_entries_after(daemon->catalog, NULL, -1, load_hold, daemon, err)
		       ?: bg_overlay_publish(daemon->overlays[BG_OVERLAY_EXEMPTIONS], err)
		       ?: bg_overlay_publish(daemon->overlays[BG_OVERLAY_BANS], err);
	if (rc)
		return rc;
	if (bg_daemon_control(daemon)->hints[BG_OVERLAY_BANS].names)
		bg_ruleset_enable_names(daemon);
	bg_ruleset_check_names(daemon);
	return 0;
}

static void tick(struct bg_daemon *daemon)
{
	sweep_ended(daemon);
	review_damaged(daemon);
	bg_ruleset_check_names(daemon);
}

static void installed(struct bg_daemon *daemon)
{
	bg_ruleset_check_names(daemon);
}

static void describe(struct bg_daemon *daemon, json_t *status)
{
	struct bg_overlay_info bans = bg_overlay_info(daemon->overlays[BG_OVERLAY_BANS]);
	struct bg_filter_report report = {"bans",           64ULL * bans.gate.words,  bans.entries,
					  bans.gate.hashes, daemon->live.target_rate, bans.health};
	struct bg_list_counters counters;
	struct bg_stats stats;

	bg_datapath_sum(daemon->live.datapath, "bg_stats", 0, &stats, sizeof(stats));
	bg_datapath_sum(daemon->live.datapath, "bg_list_counts", BG_LIST_BANS, &counters,
			sizeof(counters));
	report.counts = stats.ban_gate;
	if (bans.entries)
		bg_status_add_filter(status, &report);
	json_object_set_new(
		status, "bans",
		json_pack("{sIsIsoso}", "bans", (json_int_t)bans.entries, "allows",
			  (json_int_t)bg_overlay_count(daemon->overlays[BG_OVERLAY_EXEMPTIONS],
						       BG_IS_ALLOWED),
			  "drop", bg_traffic_json(counters.dropped), "flag",
			  bg_traffic_json(counters.flagged)));
}

static void measure(bg_unused struct bg_daemon *daemon, const json_t *status,
		    struct bg_metrics *metrics)
{
	static const struct bg_metric_member members[] = {
		{"bans", {"bans", BG_GAUGE, "Keys that are banned."}},
		{"allows", {"allows", BG_GAUGE, "Keys that are allowed one by one."}},
		{0},
	};

	bg_measure_members(metrics, members, json_object_get(status, "bans"));
}

const struct bg_module bg_entries_module = {.start = start,
					    .installed = installed,
					    .tick = tick,
					    .describe = describe,
					    .measure = measure};
