/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/lookup.h"

#include "base/clock.h"
#include "compile/names.h"
#include "datapath/tables/address_lookup.h"
#include "datapath/tables/overlay_lookup.h"
#include "rule/candidates.h"

struct search {
	struct bg_lookup *lookup;
	const struct bg_rule *key;
	bg_match_visitor *visit;
	void *context;
	uint32_t id;
	const struct bg_list *list;
	bool excepted, stopped;
};

void bg_lookup_init(struct bg_lookup *lookup, struct bg_active *active)
{
	*lookup = (struct bg_lookup){active, bg_ruleset_image(&active->ruleset),
				     bg_active_control(active)};
	for (int id = 0; id < BG_OVERLAYS; id++)
		lookup->tables[id] = bg_overlay_lines(active->overlays[id]);
	lookup->paused = lookup->control->paused_until > (uint64_t)bg_boot_ms();
}

static struct bg_list *find_list(const struct bg_version *version, uint32_t id)
{
	bg_array_each(list, &version->lists)
		if (list->id == id)
			return list;
	return NULL;
}

struct bg_list *bg_lookup_list(struct bg_lookup *lookup, uint32_t id)
{
	if (!lookup->lists[id] &&
	    (lookup->lists[id] = find_list(&lookup->active->ruleset.version, id)))
		bg_list_segment(lookup->lists[id]);
	return lookup->lists[id];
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
	static const enum bg_overlay_flag marks[BG_LIST_FIRST] = {[BG_LIST_PROTECTION] =
									  BG_IS_PROTECTED,
								  [BG_LIST_ALLOWS] = BG_IS_ALLOWED,
								  [BG_LIST_BANS] = BG_IS_BANNED};
	const struct bg_active *active = search->lookup->active;
	enum bg_overlay_flag mark = marks[search->id];
	struct bg_overlay_key key = bg_rule_overlay_key(active->secret, rule);
	struct bg_match match = {rule, bg_flags_verdict(mark)};

	match.until = bg_overlay_until(
		active->overlays[mark == BG_IS_BANNED ? BG_OVERLAY_BANS : BG_OVERLAY_EXEMPTIONS],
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
	const struct bg_overlay_header *header = &search->lookup->tables[table]->header;
	const struct bg_rule *key = search->key;
	enum bg_family family = bg_family_of(key->kind);
	struct bg_rule rule;

	if (!bg_rule_is_address(key)) {
		if (search->lookup->control->hints[table].names &&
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
	const bg_subnet_array *subnets = &search->lookup->active->ruleset.subnets;
	struct bg_match match = {rule, bg_list_verdict(search->list)};
	struct bg_exclusion loss;

	if (rule->exception)
		match.ruling = bg_verdict_of(BG_PASS, search->id, false);
	else if (search->excepted)
		match.void_because = "cancelled by an exception in its list";
	else if (bg_list_is_guarded(search->list) &&
		 bg_rule_is_excluded(rule, search->key->range,
				     (struct bg_subnets){subnets->items, subnets->count}, &loss))
		match.void_because = bg_exclusion_reason_text(loss.reason);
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
	search->list = bg_lookup_list(search->lookup, id);
	segment = search->list ? search->list->segment : NULL;
	if (!segment)
		return;
	search->excepted = false;
	if (may_be_excepted)
		bg_segment_match(segment, search->key, note_exception, &search->excepted,
				 reads ? &(struct bg_segment_reads){0} : NULL);
	bg_segment_match(segment, search->key, offer_rule, search, reads);
}

void bg_lookup_matches(struct bg_lookup *lookup, const struct bg_rule *key, bg_match_visitor *visit,
		       void *context, struct bg_segment_reads *reads)
{
	struct search search = {lookup, key, visit, context};
	struct bg_rule address;

	for (uint32_t id = 0; id < BG_LIST_FIRST && !search.stopped; id++)
		search_source(&search, id, false, NULL);
	bg_array_each(list, &lookup->active->ruleset.version.lists)
		if (!search.stopped)
			search_source(&search, list->id, true, reads);
	if (!search.stopped && key->kind == BG_RULE_URL && bg_url_host_address(key, &address))
		bg_lookup_matches(lookup, &address, visit, context, reads);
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
static bool is_own_rule(const struct bg_lookup *lookup, const struct bg_rule *key,
			bg_verdict ruling)
{
	enum bg_family family = bg_family_of(key->kind);
	bg_verdict_pair around;

	if (!bg_rule_is_address(key) || key->range.first != key->range.last ||
	    bg_verdict_list(ruling) < BG_LIST_FIRST)
		return false;
	around = bg_find_range(lookup->image, family, bg_address_of(key->range.first));
	return bg_verdict_pair_from(around) != ruling && bg_verdict_pair_to(around) != ruling;
}

bool bg_lookup_rule(struct bg_lookup *lookup, const struct bg_rule *key, bg_verdict ruling,
		    struct bg_rule *rule)
{
	struct search search = {lookup, key, copy_rule, rule};
	struct bg_rule address;

	if (is_own_rule(lookup, key, ruling))
		return !copy_rule(&(struct bg_match){key}, rule);
	if (!bg_rule_is_address(key) &&
	    bg_find_name_rule(lookup->image, lookup->control, key, ruling, rule))
		return true;
	search_source(&search, bg_verdict_list(ruling), false, &(struct bg_segment_reads){0});
	return search.stopped || (key->kind == BG_RULE_URL && bg_url_host_address(key, &address) &&
				  bg_lookup_rule(lookup, &address, ruling, rule));
}

/* An allow is the answer only when nothing is left to enforce. */
static bg_verdict harsher(bg_verdict a, bg_verdict b)
{
	return bg_verdict_max(bg_verdict_enforced(a), bg_verdict_enforced(b))
		       ?: bg_verdict_max(a, b);
}

BG_INLINE bg_verdict judge_address(const struct bg_lookup *lookup, enum bg_family family,
				   bg_u128 number, uint32_t marks)
{
	struct bg_address address = bg_address_of(number);
	bg_verdict_pair listed = bg_find_address(lookup->image, family, address, NULL);
	bg_verdict overlay = bg_flags_verdict(
		marks | bg_overlay_flags(lookup->control->hints, lookup->tables[BG_OVERLAY_BANS],
					 lookup->tables[BG_OVERLAY_EXEMPTIONS], family, &address,
					 listed | marks, NULL));

	return harsher(bg_verdict_max(bg_verdict_pair_from(listed), overlay),
		       bg_verdict_max(bg_verdict_pair_to(listed), overlay));
}

static bool keep_strongest(const struct bg_match *match, void *ruling)
{
	if (!match->rule->exception && !match->void_because)
		*(bg_verdict *)ruling = bg_verdict_max(*(bg_verdict *)ruling, match->ruling);
	return true;
}

void bg_lookup_prefetch(const struct bg_lookup *lookup, const struct bg_rule *key)
{
	enum bg_family family = bg_family_of(key->kind);
	const struct bg_gate *gate = &lookup->image->gates[family];
	uint64_t hash;

	if (!bg_rule_is_address(key) || !gate->words)
		return;
	hash = bg_address_hash(family, bg_address_of(key->range.first), gate->seed);
	__builtin_prefetch(
		bg_image_at(lookup->image, gate->offset + 8 * bg_scale(hash, gate->words)));
	__builtin_prefetch(bg_slot_of(lookup->image, family, hash));
}

bg_verdict bg_lookup_key(struct bg_lookup *lookup, const struct bg_rule *key)
{
	struct bg_rule address;
	bg_verdict ruling = 0;

	if (!bg_rule_is_address(key)) {
		ruling = bg_lookup_name(lookup->image, lookup->control,
					lookup->tables[BG_OVERLAY_BANS],
					lookup->tables[BG_OVERLAY_EXEMPTIONS], key);
		if (key->kind == BG_RULE_URL && bg_url_host_address(key, &address))
			ruling = harsher(ruling, bg_lookup_key(lookup, &address));
	} else if (key->range.first != key->range.last) {
		bg_lookup_matches(lookup, key, keep_strongest, &ruling, NULL);
	} else if (key->kind == BG_RULE_IPV4) {
		ruling = judge_address(lookup, BG_IPV4, key->range.first, 0);
	} else {
		ruling = judge_address(lookup, BG_IPV6, key->range.first, 0);
	}
	return ruling;
}

bg_verdict bg_lookup_ban(struct bg_lookup *lookup, const struct bg_rule *key)
{
	struct search search = {lookup, key, keep_strongest};
	bg_verdict ruling = bg_flags_verdict(BG_IS_BANNED);

	if (bg_rule_is_address(key) && key->range.first == key->range.last)
		return judge_address(lookup, bg_family_of(key->kind), key->range.first,
				     BG_IS_BANNED);
	search.context = &ruling;
	search_source(&search, BG_LIST_PROTECTION, false, NULL);
	search_source(&search, BG_LIST_ALLOWS, false, NULL);
	bg_array_each(list, &lookup->active->ruleset.version.lists)
		if (list->options.action == BG_ALLOW &&
		    (list->options.direction == BG_DIRECTION_BOTH || !bg_rule_is_address(key)))
			search_source(&search, list->id, true, NULL);
	return ruling;
}

enum bg_action bg_lookup_action(const struct bg_lookup *lookup, bg_verdict ruling)
{
	enum bg_action action = bg_verdict_action(bg_verdict_enforced(ruling));

	return action == BG_DROP && lookup->paused ? BG_FLAG : action;
}
