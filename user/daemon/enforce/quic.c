/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Keeps the QUIC thread on the running datapath, and reports what it and the kernel count. */

#include "base/log.h"
#include "daemon/core/metrics.h"
#include "daemon/core/status.h"
#include "daemon/enforce/links.h"
#include "quic/worker.h"

static struct bg_quic_worker *worker;
/* NULL until the worker has been put on the running datapath. */
static const struct bg_datapath *served;
static struct bg_error problem;

static bool xdp_hides_tags(void)
{
	bg_array_each(attachment, bg_links_attachments())
		if (attachment->ingress && attachment->mode != BG_MODE_TC &&
		    bg_link_hides_tags(&attachment->link))
			return true;
	return false;
}

static void update(struct bg_daemon *daemon)
{
	const char *when_down =
		bg_json_string(bg_config_section(daemon->config, "quic"), "when_down");
	bool failed_before = !served;

	if (!worker)
		return;
	bg_quic_worker_configure(
		worker, (struct bg_quic_options){!strcmp(when_down, "pass"), xdp_hides_tags()});
	if (served == daemon->live.datapath)
		return;
	served = bg_quic_worker_serve(worker, daemon->live.datapath, &problem)
			 ? NULL
			 : daemon->live.datapath;
	if (!served && !failed_before)
		bg_log("QUIC: %s", problem.message);
}

static int start(struct bg_daemon *daemon, struct bg_error *err)
{
	int rc = bg_quic_worker_new(&worker, err);

	if (rc)
		return rc;
	update(daemon);
	/* The tick tries again, and addresses are filtered meanwhile. */
	if (!served)
		bg_log("QUIC: %s", problem.message);
	return 0;
}

static void stop(bg_unused struct bg_daemon *daemon)
{
	bg_quic_worker_free(bg_move(&worker));
}

static json_int_t count_of(enum bg_quic_counter counter)
{
	return bg_quic_worker_count(worker, counter);
}

static json_t *unjudged_json(json_int_t dropped, json_int_t passed)
{
	return json_pack("{sI sI}", "drop", dropped, "pass", passed);
}

static void describe(struct bg_daemon *daemon, json_t *status)
{
	struct bg_quic_stats kernel = bg_quic_kernel_stats(daemon->live.datapath);
	json_t *hellos = json_pack(
		"{sI sI sI sI sI sI sI}", "named", count_of(BG_QUIC_COUNT_NAMED), "no_name",
		count_of(BG_QUIC_COUNT_NAMELESS), "malformed", count_of(BG_QUIC_COUNT_MALFORMED),
		"too_long", count_of(BG_QUIC_COUNT_TOO_LONG), "undecryptable",
		count_of(BG_QUIC_COUNT_UNDECRYPTABLE), "abandoned",
		count_of(BG_QUIC_COUNT_ABANDONED), "evicted", count_of(BG_QUIC_COUNT_EVICTED));
	json_t *datagrams = json_pack(
		"{sI sI sI sI sI sI}", "copied", (json_int_t)kernel.copied, "held",
		(json_int_t)kernel.held, "released", count_of(BG_QUIC_COUNT_RELEASED), "discarded",
		count_of(BG_QUIC_COUNT_DISCARDED), "malformed", (json_int_t)kernel.malformed,
		"fragmented", (json_int_t)kernel.fragmented);

	json_object_set_new(
		status, "quic",
		json_pack("{so so s{so so} sI}", "hellos", hellos, "datagrams", datagrams,
			  "unjudged", "down",
			  unjudged_json(kernel.down_dropped, kernel.down_passed), "overload",
			  unjudged_json(kernel.overload_dropped, kernel.overload_passed),
			  "refusals", count_of(BG_QUIC_COUNT_REFUSALS)));
	if (!served)
		bg_status_attention(status, "QUIC is not judged by the current rules: %s",
				    problem.message);
}

static void measure(bg_unused struct bg_daemon *daemon, const json_t *status,
		    struct bg_metrics *metrics)
{
	static const struct bg_metric hellos = {"quic_hellos_total", BG_COUNTER,
						"QUIC handshakes, by how reading the hello ended."};
	static const struct bg_metric datagrams = {
		"quic_datagrams_total", BG_COUNTER,
		"QUIC handshake datagrams, by what was done with them."};
	static const struct bg_metric unjudged = {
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
			bg_measure(metrics, &unjudged, json_number_value(count), "cause", cause,
				   "verdict", label);
	bg_measure(metrics, &refusals, bg_json_number(quic, "refusals"));
}

const struct bg_module bg_quic_module = {
	.start = start,
	.reload = update,
	.installed = update,
	.tick = update,
	.describe = describe,
	.measure = measure,
	.stop = stop,
};
