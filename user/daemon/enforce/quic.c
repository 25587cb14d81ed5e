/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/quic.h"

#include "base/log.h"
#include "daemon/core/metrics.h"
#include "daemon/core/status.h"
#include "quic/worker.h"

struct quic_keeper {
	struct bg_core *core;
	struct bg_active *active;
	const struct bg_attacher *attacher;
	struct bg_quic_worker *worker;
	/* NULL until the worker has been put on the running datapath. */
	const struct bg_datapath *served;
	struct bg_error problem;
};

/* Programs that read names need the worker from before the first link has them to after the last.
 */
static const struct bg_datapath *datapath_to_serve(const struct quic_keeper *keeper)
{
	const struct bg_datapath *coming = keeper->attacher->datapath;

	return bg_datapath_features(coming).names ? coming : keeper->active->ruleset.datapath;
}

static void update(void *part)
{
	struct quic_keeper *keeper = part;
	const struct bg_datapath *datapath = datapath_to_serve(keeper);
	bool failed_before = !keeper->served;

	if (!keeper->worker)
		return;
	bg_quic_worker_configure(
		keeper->worker,
		(struct bg_quic_options){keeper->core->config.when_down == BG_WHEN_DOWN_PASS,
					 keeper->attacher->xdp_hides_tags});
	if (keeper->served == datapath)
		return;
	keeper->served =
		bg_quic_worker_serve(keeper->worker, datapath, &keeper->problem) ? NULL : datapath;
	if (!keeper->served && !failed_before)
		bg_log("QUIC: %s", keeper->problem.message);
}

static void stop(void *part)
{
	struct quic_keeper *keeper = part;

	bg_quic_worker_free(bg_move(&keeper->worker));
}

static json_int_t count_of(const struct quic_keeper *keeper, enum bg_quic_counter counter)
{
	return bg_quic_worker_count(keeper->worker, counter);
}

static json_t *undecided_json(json_int_t dropped, json_int_t passed)
{
	return json_pack("{sI sI}", "drop", dropped, "pass", passed);
}

static void describe(void *part, json_t *status)
{
	struct quic_keeper *keeper = part;
	struct bg_quic_stats kernel = bg_quic_kernel_stats(keeper->active->ruleset.datapath);
	json_t *hellos =
		json_pack("{sI sI sI sI sI sI sI}", "named", count_of(keeper, BG_QUIC_COUNT_NAMED),
			  "no_name", count_of(keeper, BG_QUIC_COUNT_NAMELESS), "malformed",
			  count_of(keeper, BG_QUIC_COUNT_MALFORMED), "too_long",
			  count_of(keeper, BG_QUIC_COUNT_TOO_LONG), "undecryptable",
			  count_of(keeper, BG_QUIC_COUNT_UNDECRYPTABLE), "abandoned",
			  count_of(keeper, BG_QUIC_COUNT_ABANDONED), "evicted",
			  count_of(keeper, BG_QUIC_COUNT_EVICTED));
	json_t *datagrams = json_pack(
		"{sI sI sI sI sI sI}", "copied", (json_int_t)kernel.copied, "held",
		(json_int_t)kernel.queued, "released", count_of(keeper, BG_QUIC_COUNT_RELEASED),
		"discarded", count_of(keeper, BG_QUIC_COUNT_DISCARDED), "malformed",
		(json_int_t)kernel.malformed, "fragmented", (json_int_t)kernel.fragmented);

	json_object_set_new(
		status, "quic",
		json_pack("{so so s{so so} sI}", "hellos", hellos, "datagrams", datagrams,
			  "unjudged", "down",
			  undecided_json(kernel.down_dropped, kernel.down_passed), "overload",
			  undecided_json(kernel.overload_dropped, kernel.overload_passed),
			  "refusals", count_of(keeper, BG_QUIC_COUNT_REFUSALS)));
	if (!keeper->served)
		bg_status_attention(status, "the current rules are not applied to QUIC: %s",
				    keeper->problem.message);
}

static void measure(bg_unused void *part, const json_t *status, struct bg_metrics *metrics)
{
	static const struct bg_metric hellos = {"quic_hellos_total", BG_COUNTER,
						"QUIC handshakes, by how reading the hello ended."};
	static const struct bg_metric datagrams = {
		"quic_datagrams_total", BG_COUNTER,
		"QUIC handshake datagrams, by what was done with them."};
	static const struct bg_metric undecided = {
		"quic_unjudged_packets_total", BG_COUNTER,
		"QUIC handshake packets that the daemon could not be asked about."};
	static const struct bg_metric refusals = {"quic_refusals_total", BG_COUNTER,
						  "Packets sent to close listed QUIC connections."};
	json_t *quic = json_object_get(status, "quic"), *verdicts, *count;
	const char *cause, *label;

	json_object_foreach(json_object_get(quic, "hellos"), label, count)
		bg_measure(metrics, &hellos, json_number_value(count), "result", label);
	json_object_foreach(json_object_get(quic, "datagrams"), label, count)
		bg_measure(metrics, &datagrams, json_number_value(count), "step", label);
	json_object_foreach(json_object_get(quic, "unjudged"), cause, verdicts)
		json_object_foreach(verdicts, label, count)
			bg_measure(metrics, &undecided, json_number_value(count), "cause", cause,
				   "verdict", label);
	bg_measure(metrics, &refusals, bg_json_number(quic, "refusals"));
}

int bg_quic_keeper_new(struct bg_core *core, struct bg_active *active,
		       const struct bg_attacher *attacher, struct bg_error *err)
{
	static const struct bg_module module = {.reload = update,
						.moving_links = update,
						.installed = update,
						.tick = update,
						.describe = describe,
						.measure = measure,
						.stop = stop};
	struct quic_keeper *keeper = bg_part_new(core, &module, sizeof(*keeper));
	int rc;

	if (!keeper)
		return bg_fail_memory(err);
	*keeper = (struct quic_keeper){.core = core, .active = active, .attacher = attacher};
	rc = bg_quic_worker_new(&keeper->worker, err);
	if (rc)
		return rc;
	update(keeper);
	/* The tick tries again, and addresses are filtered meanwhile. */
	if (!keeper->served)
		bg_log("QUIC: %s", keeper->problem.message);
	return 0;
}
