/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/*
 * The keys that match most often, for `top`. They are counted only while someone keeps asking, in
 * a table of fixed size (Metwally's Space-Saving): a new key takes the weakest place and inherits
 * its score, so a heavy hitter gets in however many others there are.
 */

#include "daemon/events/events.h"
#include "event/event.h"
#include "http/http.h"

enum { PLACES = 128, LEASE_SECONDS = 5, KEY_SHOWN = 256 };

/* What a second leaves of a score. */
static const double decay = 0.8;

static struct offender {
	char key[KEY_SHOWN];
	json_t *latest;
	uint64_t events;
	/* Recent events: its own, and those with the inherited ones. */
	double recent, score;
} places[PLACES];

static double recent_events;
static int lease_left;

static void count_event(bg_unused struct bg_listener *listener, const struct bg_told_event *event)
{
	const char *whole = bg_json_string(event->json, "key");
	struct offender *place = places, *weakest = places;
	char key[KEY_SHOWN];

	snprintf(key, sizeof(key), "%.*s", (int)bg_offender_length(whole), whole);
	for (; place < places + PLACES && strcmp(place->key, key) != 0; place++)
		if (place->score < weakest->score)
			weakest = place;
	if (place == places + PLACES) {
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
	recent_events++;
}

static struct bg_listener counter = {count_event};

static void tick(struct bg_daemon *daemon)
{
	if (!lease_left)
		return;
	recent_events *= decay;
	for (struct offender *place = places; place < places + PLACES; place++) {
		place->recent *= decay;
		place->score *= decay;
	}
	if (--lease_left)
		return;
	bg_events_leave(daemon, &counter);
	for (struct offender *place = places; place < places + PLACES; place++)
		json_decref(place->latest);
	memset(places, 0, sizeof(places));
	recent_events = 0;
	counter.left_out = 0;
}

static int most_recent_first(const void *left, const void *right)
{
	const struct offender *a = left, *b = right;

	return (a->recent < b->recent) - (a->recent > b->recent);
}

static int get_offenders(struct bg_request *request, bg_unused struct bg_error *err)
{
	json_t *all = json_array();

	if (!lease_left)
		bg_events_listen(request->daemon, &counter);
	lease_left = LEASE_SECONDS;
	qsort(places, PLACES, sizeof(*places), most_recent_first);
	for (const struct offender *place = places; place < places + PLACES && place->recent;
	     place++)
		json_array_append_new(all, json_pack("{ss sI sf sO}", "key", place->key, "events",
						     (json_int_t)place->events, "share",
						     place->recent / recent_events, "latest",
						     place->latest));
	return bg_reply_json(request, json_pack("{so sI}", "offenders", all, "left_out",
						(json_int_t)counter.left_out));
}

static const struct bg_route routes[] = {
	{EVHTTP_REQ_GET, "/v1/offenders", BG_ACCESS_READ, get_offenders},
	{0},
};

const struct bg_module bg_offenders_module = {routes, .tick = tick};
