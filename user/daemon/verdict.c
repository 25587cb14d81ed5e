/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/verdict.h"

#include "base/clock.h"
#include "compile/names.h"
#include "daemon/holds.h"
#include "datapath/address_lookup.h"
#include "datapath/overlay_lookup.h"
#include "rule/candidates.h"

struct search {
	struct bg_judge *judge;
	const struct bg_rule *key;
	bg_match_visitor *visit;
	void *context;
	uint32_t id;
	const struct bg_list *list;
	bool excepted, stopped;
};

void bg_judge_init(struct bg_judge *judge, struct bg_daemon *daemon)
{
	*judge = (struct bg_judge){daemon, bg_live_image(&daemon->live), bg_daemon_control(daemon)};
	for (int id = 0; id < BG_OVERLAYS; id++)
		judge->tables[id] = bg_overlay_lines(daemon->overlays[id]);
	judge->paused = judge->control->paused_until > (uint64_t)bg_boot_ms();
}

static struct bg_list *find_list(const struct bg_version *version, uint32_t id)
{
	bg_array_each(list, &version->lists)
		if (list->id == id)
			return list;
	return NULL;
}

struct bg_list *bg_judge_list(struct bg_judge *judge, uint32_t id)
{
	if (!judge->lists[id] && (judge->lists[id] = find_list(&judge->daemon->live.version, id)))
		bg_list_segment(judge->lists[id]);
	return judge->lists[id];
}

const char *bg_list_name(const struct bg_version *version, uint32_t id)
{
	static const char *const built_in[BG_LIST_FIRST] = {[BG_LIST_PROTECTION] = "@protection",
							    [BG_LIST_ALLOWS] = "@allows",
							    [BG_LIST_BANS] = "@bans"};
	const struct bg_list *list;

	if (id < BG_LIST_FIRST)
		return built_in[id];
	list = find_list(version, id);
	return list ? list->name : "-";
}

static bool offer_entry(struct search *search, const struct bg_rule *rule)
{
	static const enum bg_mark marks[BG_LIST_FIRST] = {[BG_LIST_PROTECTION] = BG_MARK_PROTECTED,
							  [BG_LIST_ALLOWS] = BG_MARK_ALLOW,
							  [BG_LIST_BANS] = BG_MARK_BAN};
	const struct bg_daemon *daemon = search->judge->daemon;
	enum bg_mark mark = marks[search->id];
	struct bg_overlay_key key = bg_hold_key(daemon, rule);
	struct bg_match match = {rule, bg_marks_ruling(mark)};

	match.until = bg_overlay_until(
		daemon->overlays[mark == BG_MARK_BAN ? BG_OVERLAY_BANS : BG_OVERLAY_EXEMPTIONS],
		&key, mark);
	if (match.until && match.until > (uint64_t)bg_boot_ms())
		search->stopped = !search->visit(&match, search->context);
	return !search->stopped;
}

static bool offer_name(enum bg_rule_kind kind, const char *text, size_t length, const void *context)
{
	struct search *search = (struct search *)context;
	struct bg_rule rule;

	rule.kind = kind;
	rule.exception = false;
	rule.length = length;
	rule.host_length = kind == BG_RULE_URL ? search->key->host_length : length;
	*(char *)mempcpy(rule.text, text, length) = '\0';
	return offer_entry(search, &rule);
}

static void search_overlay(struct search *search)
{
	enum bg_overlay_id table =
		search->id == BG_LIST_BANS ? BG_OVERLAY_BANS : BG_OVERLAY_EXEMPTIONS;
	const struct bg_overlay_header *header = &search->judge->tables[table]->header;
	const struct bg_rule *key = search->key;
	enum bg_family family = bg_family_of(key->kind);
	struct bg_rule rule;

	if (!bg_rule_is_address(key)) {
		if (search->judge->control->hints[table].names &&
		    bg_each_url_candidate(key, offer_name, search))
			bg_each_domain_candidate(key, offer_name, search);
		return;
	}
	rule.kind = key->kind;
	rule.exception = false;
	for (int length = bg_family_bits(family); length >= 0 && !search->stopped; length--) {
		if (!memchr(&header->lengths[bg_overlay_length_index(family, 0)], length,
			    header->length_counts[family]))
			continue;
		rule.range = bg_prefix_range(key->kind, key->range.first, length);
		if (bg_range_covers(rule.range, key->range))
			offer_entry(search, &rule);
	}
}

static bool note_exception(const struct bg_rule *rule, void *excepted)
{
	*(bool *)excepted = rule->exception;
	return !rule->exception;
}

static bool offer_rule(const struct bg_rule *rule, void *context)
{
	struct search *search = context;
	const bg_subnet_array *subnets = &search->judge->daemon->live.subnets;
	struct bg_match match = {rule, bg_list_ruling(search->list)};
	struct bg_loss loss;

	if (rule->exception)
		match.ruling = bg_ruling_of(BG_PASS, search->id, false);
	else if (search->excepted)
		match.void_because = "cancelled by an exception in its list";
	else if (bg_list_is_guarded(search->list) &&
		 bg_rule_loses(rule, search->key->range,
			       (struct bg_subnets){subnets->items, subnets->count}, &loss))
		match.void_because = bg_loss_reason_text(loss.reason);
	search->stopped = !search->visit(&match, search->context);
	return !search->stopped;
}

static void search_source(struct search *search, uint32_t id, bool may_be_excepted,
			  struct bg_segment_reads *reads)
{
	const struct bg_segment *segment;

	search->id = id;
	if (id < BG_LIST_FIRST) {
		search_overlay(search);
		return;
	}
	search->list = bg_judge_list(search->judge, id);
	segment = search->list ? search->list->segment : NULL;
	if (!segment)
		return;
	search->excepted = false;
	if (may_be_excepted)
		bg_segment_match(segment, search->key, note_exception, &search->excepted,
				 reads ? &(struct bg_segment_reads){0} : NULL);
	bg_segment_match(segment, search->key, offer_rule, search, reads);
}

void bg_judge_matches(struct bg_judge *judge, const struct bg_rule *key, bg_match_visitor *visit,
		      void *context, struct bg_segment_reads *reads)
{
	struct search search = {judge, key, visit, context};
	struct bg_rule address;

	for (uint32_t id = 0; id < BG_LIST_FIRST && !search.stopped; id++)
		search_source(&search, id, false, NULL);
	bg_array_each(list, &judge->daemon->live.version.lists)
		if (!search.stopped)
			search_source(&search, list->id, true, reads);
	if (!search.stopped && key->kind == BG_RULE_URL && bg_url_host_address(key, &address))
		bg_judge_matches(judge, &address, visit, context, reads);
}

static bool copy_rule(const struct bg_match *match, void *rule)
{
	const struct bg_rule *found = match->rule;

	if (found->exception || match->void_because)
		return true;
	memcpy(rule, found,
	       offsetof(struct bg_rule, text) +
		       (bg_rule_is_address(found) ? 0 : found->length + 1));
	return false;
}

/* Whether only a rule for this very address can have given the ruling, which spares a search. */
static bool is_own_rule(const struct bg_judge *judge, const struct bg_rule *key, bg_ruling ruling)
{
	enum bg_family family = bg_family_of(key->kind);
	bg_outcome around;

	if (!bg_rule_is_address(key) || key->range.first != key->range.last ||
	    bg_ruling_list(ruling) < BG_LIST_FIRST)
		return false;
	around = bg_find_range(judge->image, family, bg_address_of(key->range.first));
	return bg_outcome_from(around) != ruling && bg_outcome_to(around) != ruling;
}

bool bg_judge_rule(struct bg_judge *judge, const struct bg_rule *key, bg_ruling ruling,
		   struct bg_rule *rule)
{
	struct search search = {judge, key, copy_rule, rule};
	struct bg_rule address;

	if (is_own_rule(judge, key, ruling))
		return !copy_rule(&(struct bg_match){key}, rule);
	if (!bg_rule_is_address(key) &&
	    bg_find_name_rule(judge->image, judge->control, key, ruling, rule))
		return true;
	search_source(&search, bg_ruling_list(ruling), false, &(struct bg_segment_reads){0});
	return search.stopped || (key->kind == BG_RULE_URL && bg_url_host_address(key, &address) &&
				  bg_judge_rule(judge, &address, ruling, rule));
}

/* An allow is the answer only when nothing is left to enforce. */
static bg_ruling harsher(bg_ruling a, bg_ruling b)
{
	return bg_ruling_max(bg_ruling_enforced(a), bg_ruling_enforced(b)) ?: bg_ruling_max(a, b);
}

BG_INLINE bg_ruling judge_address(const struct bg_judge *judge, enum bg_family family,
				  bg_u128 number, uint32_t marks)
{
	struct bg_address address = bg_address_of(number);
	bg_outcome listed = bg_find_address(judge->image, family, address, NULL);
	bg_ruling overlay = bg_marks_ruling(
		marks | bg_overlay_marks(judge->control->hints, judge->tables[BG_OVERLAY_BANS],
					 judge->tables[BG_OVERLAY_EXEMPTIONS], family, &address,
					 listed | marks, NULL));

	return harsher(bg_ruling_max(bg_outcome_from(listed), overlay),
		       bg_ruling_max(bg_outcome_to(listed), overlay));
}

static bool keep_strongest(const struct bg_match *match, void *ruling)
{
	if (!match->rule->exception && !match->void_because)
		*(bg_ruling *)ruling = bg_ruling_max(*(bg_ruling *)ruling, match->ruling);
	return true;
}

void bg_judge_prefetch(const struct bg_judge *judge, const struct bg_rule *key)
{
	enum bg_family family = bg_family_of(key->kind);
	const struct bg_gate *gate = &judge->image->gates[family];
	uint64_t hash;

	if (!bg_rule_is_address(key) || !gate->words)
		return;
	hash = bg_address_hash(family, bg_address_of(key->range.first), gate->seed);
	__builtin_prefetch(
		bg_image_at(judge->image, gate->offset + 8 * bg_scale(hash, gate->words)));
	__builtin_prefetch(bg_slot_of(judge->image, family, hash));
}

bg_ruling bg_judge_key(struct bg_judge *judge, const struct bg_rule *key)
{
	struct bg_rule address;
	bg_ruling ruling = 0;

	if (!bg_rule_is_address(key)) {
		ruling = bg_judge_name(judge->image, judge->control, judge->tables[BG_OVERLAY_BANS],
				       judge->tables[BG_OVERLAY_EXEMPTIONS], key);
		if (key->kind == BG_RULE_URL && bg_url_host_address(key, &address))
			ruling = harsher(ruling, bg_judge_key(judge, &address));
	} else if (key->range.first != key->range.last) {
		bg_judge_matches(judge, key, keep_strongest, &ruling, NULL);
	} else if (key->kind == BG_RULE_IPV4) {
		ruling = judge_address(judge, BG_IPV4, key->range.first, 0);
	} else {
		ruling = judge_address(judge, BG_IPV6, key->range.first, 0);
	}
	return ruling;
}

bg_ruling bg_judge_ban(struct bg_judge *judge, const struct bg_rule *key)
{
	struct search search = {judge, key, keep_strongest};
	bg_ruling ruling = bg_marks_ruling(BG_MARK_BAN);

	if (bg_rule_is_address(key) && key->range.first == key->range.last)
		return judge_address(judge, bg_family_of(key->kind), key->range.first, BG_MARK_BAN);
	search.context = &ruling;
	search_source(&search, BG_LIST_PROTECTION, false, NULL);
	search_source(&search, BG_LIST_ALLOWS, false, NULL);
	bg_array_each(list, &judge->daemon->live.version.lists)
		if (list->action == BG_ALLOW &&
		    (list->direction == BG_DIRECTION_BOTH || !bg_rule_is_address(key)))
			search_source(&search, list->id, true, NULL);
	return ruling;
}

enum bg_action bg_judge_verdict(const struct bg_judge *judge, bg_ruling ruling)
{
	enum bg_action action = bg_ruling_action(bg_ruling_enforced(ruling));

	return action == BG_DROP && judge->paused ? BG_FLAG : action;
}
