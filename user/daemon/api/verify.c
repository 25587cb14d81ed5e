/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* `verify`: builds the version again from the store, and compares it with what the kernel holds. */

#include "daemon/api/verify.h"
#include "daemon/api/api.h"
#include "datapath/tables/overlay_lookup.h"

struct verification {
	struct bg_request *request;
	struct bg_api *api;
	struct bg_array_map tables[BG_OVERLAYS];
	/* Keys that the catalog holds, and the one counted last. */
	size_t held[2];
	struct bg_overlay_key last_key;
	json_t *problems;
};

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
		bg_add_problem(verification->problems, "the kernel lacks the %s of %s",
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
		bg_add_problem(verification->problems,
			       "the kernel has bans or allows that the catalog lacks");
	bg_array_each(entry, bg_exemptions_entries(active->exemptions)) {
		struct bg_overlay_key key = bg_prefix_key(entry->family, entry->range);

		if (!kernel_has(verification, &key, entry->flag))
			bg_add_problem(verification->problems,
				       "the kernel lacks the protection of %s",
				       entry->reason ?: "a connected subnet");
	}
	return 0;
}

static void check_links(struct verification *verification)
{
	bg_array_each(attachment, &verification->api->attacher->attachments)
		if (*bg_attachment_problem(attachment))
			bg_add_problem(verification->problems, "%s: %s", attachment->link.name,
				       bg_attachment_problem(attachment));
}

static void answer(uint64_t version, void *context)
{
	struct verification *verification = context;
	const char *first = json_string_value(json_array_get(verification->problems, 0));
	json_t *result = json_pack("{sbsIso}", "ok", !first, "version", (json_int_t)version,
				   "problems", verification->problems);
	struct bg_error err;

	if (first)
		bg_reply_error(verification->request, bg_fail(&err, -EBUSY, "%s", first), &err,
			       result);
	else
		bg_reply_json(verification->request, result);
	free(verification);
}

static int begin_verification(struct bg_request *request, struct bg_error *err)
{
	struct verification *verification = malloc(sizeof(*verification));

	if (!verification)
		return bg_fail_memory(err);
	*verification =
		(struct verification){request, bg_api_of(request), .problems = json_array()};
	check_links(verification);
	if (check_overlay(verification, err))
		bg_add_problem(verification->problems, "%s", err->message);
	for (int id = 0; id < BG_OVERLAYS; id++)
		bg_array_map_close(&verification->tables[id]);
	bg_verify_image(verification->api->active, verification->problems, answer, verification);
	return 0;
}

static int verify(struct bg_request *request, struct bg_error *err)
{
	return bg_handle_after_links(request, BG_CHECK_ALL, begin_verification, err);
}

const struct bg_route bg_verify_routes[] = {
	{EVHTTP_REQ_GET, "/v1/verify", BG_ACCESS_ROOT, verify},
	{0},
};
