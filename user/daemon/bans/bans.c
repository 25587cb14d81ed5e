/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Loads the holds at start, and clears away those that have ended. */

#include "daemon/bans/bans.h"

#include "base/clock.h"
#include "base/log.h"
#include "compile/names.h"
#include "daemon/core/metrics.h"
#include "daemon/core/status.h"

enum { EXPIRED_PER_TURN = 2000 };

struct ended_entry {
	enum bg_entry_kind kind;
	struct bg_overlay_key key;
};

struct sweep {
	struct bg_bans *bans;
	bg_array(struct ended_entry) ended;
};

uint64_t bg_entry_until(const struct bg_bans *bans, int64_t until)
{
	return until == BG_ENTRY_FOREVER ? BG_FOREVER
					 : (uint64_t)bg_steady_to_boot(&bans->core->clock, until);
}

int bg_entry_enforce(struct bg_bans *bans, enum bg_entry_kind kind,
		     const struct bg_overlay_key *key, int64_t until, struct bg_error *err)
{
	struct bg_overlay *overlay = bg_entry_overlay(bans, kind);

	if (bg_overlay_until(overlay, key, bg_entry_flag(kind)) >= bg_entry_until(bans, until))
		return 0;
	return bg_overlay_set(overlay, key, bg_entry_flag(kind), bg_entry_until(bans, until), err);
}

int bg_entry_parse(const struct bg_bans *bans, const struct bg_entry *entry,
		   struct bg_overlay_key *key, struct bg_error *err)
{
	struct bg_rule rule;
	int rc = bg_rule_parse(&rule, entry->key, strlen(entry->key), err);

	if (!rc && bg_rule_is_address(&rule) && bg_range_prefix_length(rule.kind, rule.range) < 0)
		rc = bg_fail(err, -EINVAL, "it is no prefix");
	if (rc)
		return bg_fail_in(err, -EBADMSG, "the catalog's entry for '%s' is damaged",
				  bg_quote_string(entry->key).text);
	*key = bg_rule_overlay_key(bans->active->secret, &rule);
	return 0;
}

static int report_damaged(const struct bg_entry *entry, void *context, struct bg_error *err)
{
	struct bg_bans *bans = context;
	struct bg_overlay_key key;
	int rc = bg_entry_parse(bans, entry, &key, err);

	if (rc)
		bg_trouble_set(&bans->core->troubles, BG_TROUBLE_ENTRIES,
			       "a ban or allow is not in force: %s", err->message);
	return rc;
}

/* Reports one that is still stored, until the last has gone. */
static void review_damaged(struct bg_bans *bans)
{
	struct bg_error ignored;

	for (; bans->damaged.count; bans->damaged.count--) {
		const struct bg_entry *last = &bans->damaged.items[bans->damaged.count - 1];

		if (bg_catalog_entries_on(bg_bans_catalog(bans), last, report_damaged, bans,
					  &ignored))
			return;
		free((char *)last->key);
	}
	bg_trouble_clear(&bans->core->troubles, BG_TROUBLE_ENTRIES);
}

static int load_entry(const struct bg_entry *entry, void *context, struct bg_error *err)
{
	struct bg_bans *bans = context;
	struct bg_overlay_key key;
	char *text;

	if (!bg_entry_parse(bans, entry, &key, err))
		return bg_entry_enforce(bans, entry->kind, &key, entry->until, err);
	report_damaged(entry, bans, err);
	text = strdup(entry->key);
	if (text && bg_array_push(&bans->damaged, (struct bg_entry){entry->kind, text}))
		return 0;
	free(text);
	return bg_fail_memory(err);
}

static int note_ended(const struct bg_entry *entry, void *context, struct bg_error *err)
{
	struct ended_entry ended = {entry->kind};
	struct sweep *sweep = context;

	/* A damaged one was never in force. */
	if (bg_entry_parse(sweep->bans, entry, &ended.key, err))
		return 0;
	return bg_array_push(&sweep->ended, ended) ? 0 : bg_fail_memory(err);
}

/* The kernel already ignores them. This frees their room, a little at a time. */
static void sweep_ended(struct bg_bans *bans)
{

	struct sweep sweep = {bans};
	struct bg_error err;
	int rc = bg_catalog_expire_entries(bg_bans_catalog(bans), bg_steady_ms(&bans->core->clock),
					   EXPIRED_PER_TURN, note_ended, &sweep, &err);
	uint64_t now = bg_boot_ms();

	for (size_t i = 0; !rc && i < sweep.ended.count; i++) {
		const struct ended_entry *ended = &sweep.ended.items[i];
		struct bg_overlay *overlay = bg_entry_overlay(bans, ended->kind);

		if (bg_overlay_until(overlay, &ended->key, bg_entry_flag(ended->kind)) <= now)
			bg_overlay_unset(overlay, &ended->key, bg_entry_flag(ended->kind));
	}
	for (int id = 0; !rc && id < BG_OVERLAYS; id++)
		rc = bg_overlay_shrink(bans->active->overlays[id], &err);
	if (rc && !bans->is_sweep_failing)
		bg_log("cannot clear away expired bans: %s", err.message);
	bans->is_sweep_failing = rc;
	if (!rc && sweep.ended.count == EXPIRED_PER_TURN)
		evtimer_add(bans->sweep_again, &(struct timeval){.tv_usec = 1000});
	free(sweep.ended.items);
}

static void on_sweep_again(bg_unused int fd, bg_unused short events, void *bans)
{
	sweep_ended(bans);
}

static void tick(void *part)
{
	struct bg_bans *bans = part;

	sweep_ended(bans);
	review_damaged(bans);
}

json_t *bg_bans_traffic(const struct bg_bans *bans)
{
	struct bg_list_counters counters;

	bg_datapath_sum(bans->active->ruleset.datapath, "bg_list_counts", BG_LIST_BANS, &counters,
			sizeof(counters));
	return json_pack("{so so}", "drop", bg_traffic_json(counters.dropped), "flag",
			 bg_traffic_json(counters.flagged));
}

static void describe(void *part, json_t *status)
{
	struct bg_bans *bans = part;
	struct bg_overlay_info overlay = bg_overlay_info(bans->active->overlays[BG_OVERLAY_BANS]);
	struct bg_filter_report report = {"bans",
					  64ULL * overlay.gate.words,
					  overlay.entries,
					  overlay.gate.hashes,
					  bans->active->ruleset.target_rate,
					  overlay.health};
	struct bg_stats stats;
	json_t *described = bg_bans_traffic(bans);

	bg_datapath_sum(bans->active->ruleset.datapath, "bg_stats", 0, &stats, sizeof(stats));
	report.counts = stats.ban_gate;
	if (overlay.entries)
		bg_status_add_filter(status, &report);
	json_object_set_new(described, "bans", json_integer(overlay.entries));
	json_object_set_new(described, "allows",
			    json_integer(bg_overlay_count(
				    bans->active->overlays[BG_OVERLAY_EXEMPTIONS], BG_IS_ALLOWED)));
	json_object_set_new(status, "bans", described);
}

static void measure(bg_unused void *part, const json_t *status, struct bg_metrics *metrics)
{
	static const struct bg_metric_member members[] = {
		{"bans", {"bans", BG_GAUGE, "Keys that are banned."}},
		{"allows", {"allows", BG_GAUGE, "Keys that are allowed one by one."}},
		{0},
	};

	bg_measure_members(metrics, members, json_object_get(status, "bans"));
}

int bg_bans_new(struct bg_bans **made, struct bg_core *core, struct bg_active *active,
		struct bg_error *err)
{
	static const struct bg_module module = {
		.tick = tick, .describe = describe, .measure = measure};
	struct bg_bans *bans = *made = bg_part_new(core, &module, sizeof(*bans));

	if (!bans)
		return bg_fail_memory(err);
	*bans = (struct bg_bans){.core = core,
				 .active = active,
				 .sweep_again = evtimer_new(core->loop.base, on_sweep_again, bans)};
	if (!bans->sweep_again)
		return bg_fail_memory(err);
	return bg_catalog_entries_after(bg_bans_catalog(bans), NULL, -1, load_entry, bans, err);
}
