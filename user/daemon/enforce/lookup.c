/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "daemon/enforce/lookup.h"

#include "base/clock.h"
#include "compile/names.h"
#include "daemon/enforce/range_lookup.h"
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
	*lookup = (struct bg_lookup){
		.active = active,
		.image = bg_ruleset_image(&active->ruleset),
		.policy = active->ruleset.policy,
		.control = bg_active_control(active),
		.filters_names = bg_datapath_features(active->ruleset.datapath).names,
	};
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

static const enum bg_overlay_flag flag_of_list[BG_LIST_FIRST] = {
	[BG_LIST_PROTECTION] = BG_IS_PROTECTED,
	[BG_LIST_ALLOWS] = BG_IS_ALLOWED,
	[BG_LIST_BANS] = BG_IS_BANNED,
};

static bool offer(struct search *search, struct bg_match *match)
{
	if (!search->lookup->filters_names && !bg_rule_is_address(match->rule) &&
	    (match->action == BG_FLAG || match->action == BG_DROP) && !match->void_because)
		match->void_because = "names are not filtered";
	search->stopped = !search->visit(match, search->context);
	return !search->stopped;
}

static bool offer_entry(struct search *search, const struct bg_rule *rule)
{
	const struct bg_active *active = search->lookup->active;
	enum bg_overlay_flag flag = flag_of_list[search->id];
	struct bg_overlay_key key = bg_rule_overlay_key(active->secret, rule);
	struct bg_match match = {rule, search->id, bg_verdict_action(bg_flags_verdict(flag))};

	match.until = bg_overlay_until(
		active->overlays[flag == BG_IS_BANNED ? BG_OVERLAY_BANS : BG_OVERLAY_EXEMPTIONS],
		&key, flag);
	return match.until <= (uint64_t)bg_boot_ms() || offer(search, &match);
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
	struct bg_match match = {rule, search->id, search->list->options.action};
	struct bg_exclusion exclusion;

	if (rule->exception)
		match.action = BG_PASS;
	else if (search->excepted)
		match.void_because = "cancelled by an exception in its list";
	else if (bg_list_is_guarded(search->list) &&
		 bg_rule_is_excluded(rule, search->key->range,
				     (struct bg_subnets){subnets->items, subnets->count},
				     &exclusion))
		match.void_because = bg_exclusion_reason_text(exclusion.reason);
	return offer(search, &match);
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

static const struct bg_rule *address_key(struct bg_rule *key, enum bg_rule_kind family,
					 bg_u128 address)
{
	key->kind = family;
	key->exception = false;
	key->range = (struct bg_range){address, address};
	return key;
}

void bg_lookup_entries(struct bg_lookup *lookup, const struct bg_rule *key, uint32_t id,
		       bg_match_visitor *visit, void *context)
{
	search_overlay(&(struct search){
		.lookup = lookup, .key = key, .visit = visit, .context = context, .id = id});
}

void bg_lookup_matches(struct bg_lookup *lookup, const struct bg_rule *key, bg_match_visitor *visit,
		       void *context, struct bg_segment_reads *reads)
{
	struct search search = {.lookup = lookup, .key = key, .visit = visit, .context = context};
	struct bg_rule address;

	if (bg_key_is_range(key))
		search.key =
			address_key(&address, key->kind, bg_range_mildest(lookup, key).address);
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

/* Whether only a rule for this very address can have given the verdict, which spares a search. */
static bool is_own_rule(const struct bg_lookup *lookup, const struct bg_rule *key,
			bg_verdict verdict)
{
	enum bg_family family = bg_family_of(key->kind);
	const struct bg_policy_row *around;
	uint32_t id = bg_verdict_list(verdict);

	if (!bg_rule_is_address(key) || bg_key_is_range(key) || id < BG_LIST_FIRST)
		return false;
	around = bg_row_of(lookup->image, lookup->policy,
			   bg_find_range(lookup->image, family, bg_address_of(key->range.first)));
	return bg_verdict_list(bg_decide(around, 0, BG_SCOPE_FROM)) != id &&
	       bg_verdict_list(bg_decide(around, 0, BG_SCOPE_TO)) != id;
}

static struct bg_name_tables name_tables(const struct bg_lookup *lookup)
{
	return (struct bg_name_tables){
		.image = lookup->image,
		.policy = lookup->policy,
		.control = lookup->control,
		.bans = lookup->tables[BG_OVERLAY_BANS],
		.exemptions = lookup->tables[BG_OVERLAY_EXEMPTIONS],
	};
}

/* For a range that no single rule of the list covers: the rule of the address that decides. */
static bool find_rule_within(struct bg_lookup *lookup, const struct bg_rule *key,
			     bg_verdict verdict, struct bg_rule *rule)
{
	struct bg_range_verdict found = bg_range_mildest(lookup, key);
	struct bg_rule address;

	if (found.verdict != verdict)
		found = bg_range_if_banned(lookup, key);
	return found.verdict == verdict &&
	       bg_lookup_rule(lookup, address_key(&address, key->kind, found.address), verdict,
			      rule);
}

bool bg_lookup_rule(struct bg_lookup *lookup, const struct bg_rule *key, bg_verdict verdict,
		    struct bg_rule *rule)
{
	struct search search = {.lookup = lookup, .key = key, .visit = copy_rule, .context = rule};
	struct bg_name_tables tables = name_tables(lookup);
	struct bg_rule address;

	if (is_own_rule(lookup, key, verdict))
		return !copy_rule(&(struct bg_match){key}, rule);
	if (!bg_rule_is_address(key) && bg_find_name_rule(&tables, key, verdict, rule))
		return true;
	search_source(&search, bg_verdict_list(verdict), false, &(struct bg_segment_reads){0});
	if (search.stopped)
		return true;
	if (bg_key_is_range(key))
		return find_rule_within(lookup, key, verdict, rule);
	return key->kind == BG_RULE_URL && bg_url_host_address(key, &address) &&
	       bg_lookup_rule(lookup, &address, verdict, rule);
}

BG_INLINE bg_verdict decide_address(const struct bg_lookup *lookup, enum bg_family family,
				    bg_u128 number, uint32_t flags)
{
	struct bg_address address = bg_address_of(number);
	const struct bg_policy_row *row =
		bg_row_of(lookup->image, lookup->policy,
			  bg_find_address(lookup->image, family, address, NULL));

	flags |= bg_overlay_flags(lookup->control->hints, lookup->tables[BG_OVERLAY_BANS],
				  lookup->tables[BG_OVERLAY_EXEMPTIONS], family, &address,
				  bg_row_has_lists(row) || flags, NULL);
	return bg_decide(row, flags, BG_SCOPE_EITHER);
}

bg_verdict bg_lookup_address(const struct bg_lookup *lookup, struct bg_host_address address,
			     uint32_t flags)
{
	if (address.family == BG_RULE_IPV4)
		return decide_address(lookup, BG_IPV4, address.address, flags);
	return decide_address(lookup, BG_IPV6, address.address, flags);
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

static bg_verdict decide_name(struct bg_lookup *lookup, const struct bg_rule *key)
{
	struct bg_name_tables tables = name_tables(lookup);
	bg_verdict verdict = bg_lookup_name(&tables, key);
	struct bg_rule address;

	if (!lookup->filters_names && bg_verdict_enforced(verdict))
		verdict = 0;
	if (key->kind == BG_RULE_URL && bg_url_host_address(key, &address))
		return bg_verdict_harsher(verdict, bg_lookup_key(lookup, &address));
	return verdict;
}

static bg_verdict decide_range(struct bg_lookup *lookup, const struct bg_rule *key)
{
	struct bg_range_verdict mildest = bg_range_mildest(lookup, key);

	lookup->gave_up = mildest.gave_up;
	return mildest.verdict;
}

bg_verdict bg_lookup_key(struct bg_lookup *lookup, const struct bg_rule *key)
{
	lookup->gave_up = false;
	if (!bg_rule_is_address(key))
		return decide_name(lookup, key);
	if (bg_key_is_range(key))
		return decide_range(lookup, key);
	return bg_lookup_address(lookup, (struct bg_host_address){key->kind, key->range.first}, 0);
}

static bool add_flag(const struct bg_match *match, void *flags)
{
	*(uint32_t *)flags |= flag_of_list[match->list];
	return false;
}

bg_verdict bg_lookup_ban(struct bg_lookup *lookup, const struct bg_rule *key)
{
	struct bg_name_tables tables = name_tables(lookup);
	uint32_t flags = BG_IS_BANNED;

	if (bg_rule_is_address(key))
		return bg_range_if_banned(lookup, key).verdict;
	bg_lookup_entries(lookup, key, BG_LIST_PROTECTION, add_flag, &flags);
	bg_lookup_entries(lookup, key, BG_LIST_ALLOWS, add_flag, &flags);
	return bg_decide(bg_find_name_row(&tables, key), flags, BG_SCOPE_NAME);
}

enum bg_action bg_lookup_action(const struct bg_lookup *lookup, bg_verdict verdict)
{
	return bg_verdict_action(
		bg_verdict_enforced(lookup->paused ? bg_verdict_without_drop(verdict) : verdict));
}
