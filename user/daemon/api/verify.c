/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `verify`: builds the version again from the store, and compares it with what the kernel holds. */

#include <inttypes.h>

#include "daemon/api/api.h"
#include "daemon/lists/history.h"
#include "datapath/tables/overlay_lookup.h"

enum { PROBLEMS_MAX = 20 };

struct verification {
	struct bg_request *request;
	struct bg_api *api;
	/* The version as the catalog has it, with the image that is in the kernel's slot. */
	struct bg_ruleset stored;
	struct bg_array_map tables[BG_OVERLAYS];
	/* Keys that the catalog holds, and the one counted last. */
	size_t held[2];
	struct bg_overlay_key last_key;
	json_t *problems;
};

#define add_problem(verification, ...)                                        \
	do {                                                                  \
		struct bg_error problem;                                      \
		bg_error_set(&problem, __VA_ARGS__);                          \
		if (json_array_size((verification)->problems) < PROBLEMS_MAX) \
			json_array_append_new((verification)->problems,       \
					      bg_json_text(problem.message)); \
	} while (0)

static bool kernel_has(const struct verification *verification, const struct bg_overlay_key *key,
		       enum bg_overlay_flag mark)
{
	enum bg_overlay_id table = mark == BG_IS_BANNED ? BG_OVERLAY_BANS : BG_OVERLAY_EXEMPTIONS;
	const struct bg_overlay_hints *hints =
		&bg_active_control(verification->api->active)->hints[table];

	if (key->shape == BG_SHAPE_NAME
		    ? !hints->names
		    : !hints->addresses ||
			      !bg_overlay_hint(hints, key->shape >> 8,
					       (struct bg_address){key->high, key->low}))
		return false;
	return bg_overlay_find(verification->tables[table].data, key, NULL) & mark;
}

static int check_entry(const struct bg_entry *entry, void *context, struct bg_error *err)
{
	struct verification *verification = context;
	struct bg_overlay_key key;
	int rc = bg_entry_parse(verification->api->bans, entry, &key, err);

	if (rc)
		return rc;
	if (!verification->held[entry->kind] ||
	    memcmp(&key, &verification->last_key, sizeof(key)) != 0)
		verification->held[entry->kind]++;
	verification->last_key = key;
	if (!kernel_has(verification, &key, bg_entry_flag(entry->kind)) &&
	    entry->until > bg_steady_ms(&verification->api->core->clock))
		add_problem(verification, "the kernel lacks the %s of %s",
			    entry->kind == BG_ENTRY_BAN ? "ban" : "allow", entry->key);
	return 0;
}

static size_t count_marks(const union bg_overlay_line *lines, enum bg_overlay_flag mark)
{
	size_t count = 0;

	for (size_t i = 0; i < (size_t)lines->header.buckets * BG_LINE_SLOTS; i++)
		count += !!(lines[lines->header.first_bucket + i / BG_LINE_SLOTS]
				    .slots[i % BG_LINE_SLOTS]
				    .state &
			    mark);
	return count;
}

static bool has_sound_header(const struct bg_array_map *table)
{
	const struct bg_overlay_header *header = table->data;

	return ((uint64_t)header->first_bucket + header->buckets) * sizeof(union bg_overlay_line) <=
		       table->size &&
	       header->buckets && 1 + header->gate_words / BG_LINE_WORDS < header->first_bucket;
}

static int check_overlay(struct verification *verification, struct bg_error *err)
{
	struct bg_active *active = verification->api->active;
	int rc = 0;

	for (int id = 0; !rc && id < BG_OVERLAYS; id++) {
		rc = bg_array_map_open_slot(
			&verification->tables[id],
			bg_datapath_map(active->ruleset.datapath, "bg_overlays"), id, err);
		if (!rc &&
		    (verification->tables[id].id != bg_overlay_info(active->overlays[id]).map_id ||
		     !has_sound_header(&verification->tables[id])))
			rc = bg_fail(err, -EBADMSG, "the kernel's table of %s is not the daemon's",
				     id ? "exemptions" : "bans");
	}
	rc = rc
		     ?: bg_catalog_entries_after(bg_bans_catalog(verification->api->bans), NULL, -1,
						 check_entry, verification, err);
	if (rc)
		return rc;
	if (count_marks(verification->tables[BG_OVERLAY_BANS].data, BG_IS_BANNED) >
		    verification->held[BG_ENTRY_BAN] ||
	    count_marks(verification->tables[BG_OVERLAY_EXEMPTIONS].data, BG_IS_ALLOWED) >
		    verification->held[BG_ENTRY_ALLOW])
		add_problem(verification, "the kernel has bans or allows that the catalog lacks");
	bg_array_each(entry, bg_exemptions_entries(active->exemptions)) {
		struct bg_overlay_key key = bg_prefix_key(entry->family, entry->range);

		if (!kernel_has(verification, &key, entry->flag))
			add_problem(verification, "the kernel lacks the protection of %s",
				    entry->reason ?: "a connected subnet");
	}
	return 0;
}

static void check_links(struct verification *verification)
{
	bg_links_sync(verification->api->attacher, BG_CHECK_ALL);
	bg_array_each(attachment, &verification->api->attacher->attachments)
		if (*bg_attachment_problem(attachment))
			add_problem(verification, "%s: %s", attachment->link.name,
				    bg_attachment_problem(attachment));
}

static int take_snapshot(struct verification *verification, struct bg_error *err)
{
	const struct bg_ruleset *live = &verification->api->active->ruleset;
	struct bg_ruleset *stored = &verification->stored;

	*stored = (struct bg_ruleset){.seed = live->seed,
				      .target_rate = live->target_rate,
				      .fill_alarm = live->fill_alarm};
	memcpy(stored->secret, live->secret, sizeof(stored->secret));
	if (!bg_array_append(&stored->subnets, &live->subnets))
		return bg_fail_memory(err);
	return bg_history_load(&verification->api->core->records, live->version.number,
			       &stored->version, err)
		       ?: bg_array_map_open_slot(&stored->image,
						 bg_datapath_map(live->datapath, "bg_image_slot"),
						 0, err);
}

static void compare_image(void *context)
{
	struct verification *verification = context;
	bg_scoped(bg_builder_free) struct bg_builder builder = {0};
	struct bg_ruleset *stored = &verification->stored;
	struct bg_error err;
	bool readable = stored->image.data;

	bg_array_each(list, &stored->version.lists)
		if (bg_list_open(list, &err)) {
			add_problem(verification, "%s", err.message);
			readable = false;
		}
	if (!readable)
		return;
	if (bg_ruleset_compile(stored, &builder, &err))
		add_problem(verification, "%s", err.message);
	else if (builder.size > stored->image.size ||
		 memcmp(builder.bytes, stored->image.data, builder.size) != 0)
		add_problem(verification,
			    "the kernel's image differs from version %" PRIu64
			    " in the store; restarting the daemon loads it afresh",
			    stored->version.number);
}

static void answer(void *context)
{
	struct verification *verification = context;
	const char *first = json_string_value(json_array_get(verification->problems, 0));
	json_t *result = json_pack("{sbsIso}", "ok", !first, "version",
				   (json_int_t)verification->stored.version.number, "problems",
				   verification->problems);
	struct bg_error err;

	if (first)
		bg_reply_error(verification->request, bg_fail(&err, -EBUSY, "%s", first), &err,
			       result);
	else
		bg_reply_json(verification->request, result);
	bg_ruleset_free(&verification->stored);
	free(verification);
}

static int verify(struct bg_request *request, struct bg_error *err)
{
	struct verification *verification = malloc(sizeof(*verification));

	if (!verification)
		return bg_fail_memory(err);
	*verification =
		(struct verification){request, bg_api_of(request), .problems = json_array()};
	check_links(verification);
	if (check_overlay(verification, err))
		add_problem(verification, "%s", err->message);
	for (int id = 0; id < BG_OVERLAYS; id++)
		bg_array_map_close(&verification->tables[id]);
	if (take_snapshot(verification, err) ||
	    bg_work_start(&verification->api->core->loop, compare_image, answer, verification,
			  err)) {
		add_problem(verification, "%s", err->message);
		answer(verification);
	}
	return 0;
}

const struct bg_route bg_verify_routes[] = {
	{EVHTTP_REQ_GET, "/v1/verify", BG_ACCESS_ROOT, verify},
	{0},
};
