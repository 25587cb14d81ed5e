/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/events/offenders.h"

#include "event/event.h"

enum { PLACES = 128, LEASE_SECONDS = 5, KEY_SHOWN = 256 };

/* What a second leaves of a score. */
static const double decay = 0.8;

struct offender {
	char key[KEY_SHOWN];
	json_t *latest;
	uint64_t events;
	/* Recent events: its own, and those with the inherited ones. */
	double recent, score;
};

struct bg_offenders {
	struct bg_events *events;
	struct bg_listener counter;
	struct offender places[PLACES];
	double recent_events;
	int lease_left;
};

static void count_event(struct bg_listener *listener, const struct bg_told_event *event)
{
	struct bg_offenders *offenders = bg_container_of(listener, struct bg_offenders, counter);
	const char *whole = bg_json_string(event->json, "key");
	struct offender *place = offenders->places, *weakest = offenders->places;
	char key[KEY_SHOWN];

	snprintf(key, sizeof(key), "%.*s", (int)bg_offender_length(whole), whole);
	for (; place < offenders->places + PLACES && strcmp(place->key, key) != 0; place++)
		if (place->score < weakest->score)
			weakest = place;
	if (place == offenders->places + PLACES) {
		place = weakest;
		memcpy(place->key, key, sizeof(key));
		place->events = 0;
		place->recent = 0;
	}
	json_decref(place->latest);
	place->latest = json_incref(event->json);
	place->events++;
	place->recent++;
	place->score++;
	offenders->recent_events++;
}

static void tick(void *part)
{
	struct bg_offenders *offenders = part;

	if (!offenders->lease_left)
		return;
	offenders->recent_events *= decay;
	for (struct offender *place = offenders->places; place < offenders->places + PLACES;
	     place++) {
		place->recent *= decay;
		place->score *= decay;
	}
	if (--offenders->lease_left)
		return;
	bg_events_leave(offenders->events, &offenders->counter);
	for (struct offender *place = offenders->places; place < offenders->places + PLACES;
	     place++)
		json_decref(place->latest);
	memset(offenders->places, 0, sizeof(offenders->places));
	offenders->recent_events = 0;
	offenders->counter.left_out = 0;
}

static int most_recent_first(const void *left, const void *right)
{
	const struct offender *a = left, *b = right;

	return (a->recent < b->recent) - (a->recent > b->recent);
}

json_t *bg_offenders_describe(struct bg_offenders *offenders)
{
	json_t *all = json_array();

	if (!offenders->lease_left)
		bg_events_listen(offenders->events, &offenders->counter);
	offenders->lease_left = LEASE_SECONDS;
	qsort(offenders->places, PLACES, sizeof(*offenders->places), most_recent_first);
	for (const struct offender *place = offenders->places;
	     place < offenders->places + PLACES && place->recent; place++)
		json_array_append_new(all, json_pack("{ss sI sf sO}", "key", place->key, "events",
						     (json_int_t)place->events, "share",
						     place->recent / offenders->recent_events,
						     "latest", place->latest));
	return json_pack("{so sI}", "offenders", all, "left_out",
			 (json_int_t)offenders->counter.left_out);
}

int bg_offenders_new(struct bg_offenders **made, struct bg_core *core, struct bg_events *events,
		     struct bg_error *err)
{
	static const struct bg_module module = {.tick = tick};
	struct bg_offenders *offenders = *made = bg_part_new(core, &module, sizeof(*offenders));

	if (!offenders)
		return bg_fail_memory(err);
	offenders->events = events;
	offenders->counter.take = count_event;
	return 0;
}
