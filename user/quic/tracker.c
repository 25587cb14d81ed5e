/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "quic/tracker.h"

#include <stdatomic.h>

#include "base/array.h"
#include "base/file.h"
#include "base/scope.h"
#include "quic/hello.h"

/* With a hello of 18 KiB in every place, and the queued frames, that is at most 22 MiB. */
enum { SETS = 128, WAYS = 8, QUEUED_PER_HANDSHAKE = 64, QUEUED_BYTES_MAX = 4 << 20 };

struct handshake {
	struct bg_quic_key key;
	/* The kernel's name for it, and zero in a free place. */
	uint64_t started;
	uint64_t last_seen;
	bool has_keys, has_server_id, decided;
	/* The kernel took the verdict, so a frame that is sent on will not be queued again. */
	bool applied;
	bg_verdict verdict;
	uint32_t version;
	struct bg_quic_id first_id, client_id, server_id;
	struct bg_quic_keys keys;
	struct bg_quic_hello *hello;
	bg_array(struct bg_quic_record *) queue;
};

struct bg_quic_tracker {
	struct bg_quic_actions actions;
	uint64_t seed;
	size_t queued_bytes;
	_Atomic uint64_t counts[BG_QUIC_COUNTERS];
	struct handshake handshakes[SETS * WAYS];
	/* The frames of the Initial that was decrypted last. */
	size_t frames_length;
	uint8_t frames[BG_QUIC_FRAME_MAX];
};

struct bg_quic_tracker *bg_quic_tracker_new(struct bg_quic_actions actions)
{
	struct bg_quic_tracker *tracker = calloc(1, sizeof(*tracker));

	if (tracker) {
		tracker->actions = actions;
		bg_random_bytes(&tracker->seed, sizeof(tracker->seed));
	}
	return tracker;
}

uint64_t bg_quic_tracker_count(const struct bg_quic_tracker *tracker, enum bg_quic_counter counter)
{
	return tracker->counts[counter];
}

static void empty_queue(struct bg_quic_tracker *tracker, struct handshake *handshake, bool release)
{
	bg_array_each(record, &handshake->queue) {
		if (release)
			bg_quic_release(&tracker->actions.sender, *record);
		tracker->counts[release ? BG_QUIC_COUNT_RELEASED : BG_QUIC_COUNT_DISCARDED]++;
		tracker->queued_bytes -= (*record)->length;
		free(*record);
	}
	handshake->queue.count = 0;
}

static void enqueue(struct bg_quic_tracker *tracker, struct handshake *handshake,
		    const struct bg_quic_record *record)
{
	size_t size = sizeof(*record) + record->length;
	bg_autofree struct bg_quic_record *copy = NULL;

	if (handshake->queue.count < QUEUED_PER_HANDSHAKE &&
	    tracker->queued_bytes < QUEUED_BYTES_MAX)
		copy = malloc(size);
	if (!copy || !bg_array_reserve(&handshake->queue, 1)) {
		tracker->counts[BG_QUIC_COUNT_DISCARDED]++;
		return;
	}
	handshake->queue.items[handshake->queue.count++] = memcpy(bg_move(&copy), record, size);
	tracker->queued_bytes += record->length;
}

static void forget(struct bg_quic_tracker *tracker, struct handshake *handshake)
{
	empty_queue(tracker, handshake, false);
	free(handshake->queue.items);
	free(handshake->hello);
	*handshake = (struct handshake){0};
}

static void restart(struct bg_quic_tracker *tracker, struct handshake *handshake,
		    const struct bg_quic_record *record)
{
	forget(tracker, handshake);
	handshake->key = record->key;
	handshake->started = record->handshake;
}

void bg_quic_tracker_free(struct bg_quic_tracker *tracker)
{
	for (size_t i = 0; tracker && i < bg_count_of(tracker->handshakes); i++)
		forget(tracker, &tracker->handshakes[i]);
	free(tracker);
}

static bool is_unfinished(const struct handshake *handshake)
{
	return handshake->hello;
}

void bg_quic_tracker_expire(struct bg_quic_tracker *tracker, uint64_t now)
{
	for (size_t i = 0; i < bg_count_of(tracker->handshakes); i++) {
		struct handshake *handshake = &tracker->handshakes[i];

		if (!handshake->started || handshake->last_seen + BG_QUIC_VERDICT_NS > now)
			continue;
		tracker->counts[BG_QUIC_COUNT_ABANDONED] += is_unfinished(handshake);
		forget(tracker, handshake);
	}
}

static bool is_cheaper_to_lose(const struct handshake *a, const struct handshake *b)
{
	return is_unfinished(a) == is_unfinished(b) ? a->last_seen < b->last_seen
						    : is_unfinished(b);
}

static struct handshake *find(struct bg_quic_tracker *tracker, const struct bg_quic_record *record)
{
	const struct bg_quic_key *key = &record->key;
	uint64_t hash = bg_address_hash(BG_IPV6, key->client, tracker->seed ^ key->client_id);
	struct handshake *set, *victim;

	hash = bg_address_hash(BG_IPV6, key->server, bg_mix(hash ^ key->client_port));
	victim = set = &tracker->handshakes[bg_scale(hash, SETS) * WAYS];
	for (struct handshake *each = set; each < set + WAYS; each++) {
		if (each->started && !memcmp(&each->key, key, sizeof(*key)))
			return each;
		if (is_cheaper_to_lose(each, victim))
			victim = each;
	}
	tracker->counts[BG_QUIC_COUNT_EVICTED] += is_unfinished(victim);
	restart(tracker, victim, record);
	return victim;
}

static void conclude(struct bg_quic_tracker *tracker, struct handshake *handshake,
		     const struct bg_quic_record *record, enum bg_quic_result result,
		     const char *name)
{
	struct bg_quic_finding finding = {
		.key = handshake->key,
		.handshake = handshake->started,
		.ifindex = record->ifindex,
		.egress = !!(record->flags & BG_QUIC_EGRESS),
		.result = result,
		.verdict = handshake->verdict,
		.frame_length = record->length,
		.name_length = strlen(name),
	};
	uint32_t answer;

	memcpy(finding.name, name, finding.name_length);
	answer = tracker->actions.lookup(tracker->actions.sender.context, &finding);
	handshake->decided = true;
	handshake->applied = answer & BG_QUIC_APPLIED;
	handshake->verdict = answer & ~BG_QUIC_APPLIED;
	free(bg_move(&handshake->hello));
}

static void read_hello(struct bg_quic_tracker *tracker, struct handshake *handshake,
		       const struct bg_quic_record *record)
{
	static const enum bg_quic_counter counters[] = {
		[BG_HELLO_NAMED] = BG_QUIC_COUNT_NAMED,
		[BG_HELLO_NAMELESS] = BG_QUIC_COUNT_NAMELESS,
		[BG_HELLO_MALFORMED] = BG_QUIC_COUNT_MALFORMED,
		[BG_HELLO_TOO_LONG] = BG_QUIC_COUNT_TOO_LONG,
	};
	char name[BG_NAME_MAX + 1];
	enum bg_hello_state state =
		bg_quic_hello_add(handshake->hello, tracker->frames, tracker->frames_length, name);

	if (state == BG_HELLO_INCOMPLETE)
		return;
	tracker->counts[counters[state]]++;
	if (state == BG_HELLO_NAMED)
		conclude(tracker, handshake, record, BG_QUIC_NAMED, name);
	else
		conclude(tracker, handshake, record, BG_QUIC_NAMELESS, "");
}

static bool is_same_id(const struct bg_quic_id *a, const struct bg_quic_id *b)
{
	return a->length == b->length && !memcmp(a->bytes, b->bytes, a->length);
}

/* A client keeps the keys of its first Initial when it turns to the server's id, or version. */
static bool open_as_continuation(struct bg_quic_tracker *tracker, struct handshake *handshake,
				 const struct bg_quic_packet *packet)
{
	struct bg_quic_keys keys = handshake->keys;

	if (!handshake->has_keys)
		return false;
	if (packet->version != handshake->version)
		keys = bg_quic_initial_keys(packet->version, &handshake->first_id, false);
	keys.next_number = handshake->keys.next_number;
	if (!bg_quic_open(&keys, packet, tracker->frames, &tracker->frames_length))
		return false;
	handshake->keys.next_number = keys.next_number;
	if (!is_same_id(&packet->destination, &handshake->first_id)) {
		handshake->server_id = packet->destination;
		handshake->has_server_id = true;
	}
	return true;
}

/* A new connection, or the same one after a Retry. */
static bool open_as_start(struct bg_quic_tracker *tracker, struct handshake *handshake,
			  const struct bg_quic_record *record, const struct bg_quic_packet *packet)
{
	struct bg_quic_keys keys =
		bg_quic_initial_keys(packet->version, &packet->destination, false);

	if (!bg_quic_open(&keys, packet, tracker->frames, &tracker->frames_length))
		return false;
	/* Early data that overtook its Initial stays queued. */
	if (handshake->has_keys || handshake->decided)
		restart(tracker, handshake, record);
	handshake->has_keys = true;
	handshake->keys = keys;
	handshake->version = packet->version;
	handshake->first_id = packet->destination;
	handshake->client_id = packet->source;
	handshake->hello = calloc(1, sizeof(*handshake->hello));
	return true;
}

static void take_initial(struct bg_quic_tracker *tracker, struct handshake *handshake,
			 const struct bg_quic_record *record, const struct bg_quic_packet *packet)
{
	bool renamed = handshake->started != record->handshake;
	bool opened;

	/* The kernel's verdict on this very hello has lapsed. */
	if (renamed && handshake->decided && is_same_id(&packet->destination, &handshake->first_id))
		restart(tracker, handshake, record);
	opened = open_as_continuation(tracker, handshake, packet) ||
		 open_as_start(tracker, handshake, record, packet);
	renamed = handshake->started != record->handshake;
	if (!opened && renamed && handshake->decided && !handshake->verdict)
		restart(tracker, handshake, record);
	handshake->started = record->handshake;
	if (handshake->decided) {
		if (renamed)
			conclude(tracker, handshake, record, BG_QUIC_KNOWN, "");
	} else if (!handshake->has_keys) {
		tracker->counts[BG_QUIC_COUNT_UNDECRYPTABLE]++;
		conclude(tracker, handshake, record, BG_QUIC_OPAQUE, "");
	} else if (opened && handshake->hello) {
		read_hello(tracker, handshake, record);
	}
}

static void take_packets(struct bg_quic_tracker *tracker, struct handshake *handshake,
			 const struct bg_quic_record *record)
{
	struct bg_quic_packet packet = {0};

	while (bg_quic_next_packet(bg_quic_payload(record), bg_quic_payload_length(record),
				   &packet)) {
		if (record->flags & BG_QUIC_FROM_SERVER) {
			/* Only an Initial that reached the client binds it to the server's id. */
			if (!(record->flags & BG_QUIC_QUEUED) &&
			    handshake->started == record->handshake) {
				handshake->server_id = packet.source;
				handshake->has_server_id = true;
			}
			return;
		}
		if (packet.type == BG_QUIC_INITIAL)
			take_initial(tracker, handshake, record, &packet);
		else if (handshake->started != record->handshake &&
			 packet.type == BG_QUIC_EARLY_DATA)
			restart(tracker, handshake, record);
	}
}

static void refuse(struct bg_quic_tracker *tracker, const struct handshake *handshake,
		   const struct bg_quic_record *record)
{
	struct bg_quic_keys keys =
		bg_quic_initial_keys(handshake->version, &handshake->first_id, true);
	struct bg_quic_packet header = {
		.version = handshake->version,
		.destination = handshake->client_id,
		.source = handshake->has_server_id ? handshake->server_id : handshake->first_id,
	};

	bg_quic_refuse(&tracker->actions.sender, record, &keys, &header);
	tracker->counts[BG_QUIC_COUNT_REFUSALS]++;
}

void bg_quic_tracker_take(struct bg_quic_tracker *tracker, const void *bytes, size_t size)
{
	const struct bg_quic_record *record = bytes;
	struct handshake *handshake;
	bool dropped;

	if (!bg_quic_record_is_sound(record, size) || !record->handshake)
		return;
	handshake = find(tracker, record);
	take_packets(tracker, handshake, record);
	handshake->last_seen = record->time;
	if (handshake->started != record->handshake)
		return;
	dropped = bg_verdict_action(handshake->verdict) == BG_DROP;
	if (record->flags & BG_QUIC_QUEUED)
		enqueue(tracker, handshake, record);
	if (!handshake->decided)
		return;
	empty_queue(tracker, handshake, handshake->applied && !dropped);
	if (dropped && handshake->has_keys && !bg_verdict_is_silent(handshake->verdict))
		refuse(tracker, handshake, record);
}
