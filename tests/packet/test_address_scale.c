/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Large lists in the real program: no wrong verdict, and gates that do what they predict. */

#include "base/scope.h"
#include "bench/support/address_traffic.h"

enum { CLEAN_PER_RULE = 10 };

static size_t large_list(void)
{
	return getenv("BLOOMGATE_EMULATED") ? 30 * 1000 : 1000 * 1000;
}

/* The free addresses that follow each rule, which a weak hash would confuse with it. */
static void fill_with_neighbours(struct address_traffic *traffic, const struct address_list *list)
{
	const struct bg_range *rules = list->rules.items;
	size_t next = 0;
	bg_u128 address = 0;

	for (size_t i = 0; i < traffic->traffic.key_count; i++, address++) {
		if (address < rules[i / CLEAN_PER_RULE].first)
			address = rules[i / CLEAN_PER_RULE].first;
		for (; next < list->rules.count && rules[next].first <= address; next++)
			address += rules[next].first == address;
		address_traffic_set(traffic, i, address);
	}
}

static void check_large_list(struct rig *rig, enum bg_rule_kind kind, size_t count)
{
	bg_scoped(address_list_free) struct address_list list =
		address_list_make("singles", kind, count);
	bg_scoped(address_traffic_free) struct address_traffic clean =
		address_traffic_make(kind, BG_HOOK_XDP, count * CLEAN_PER_RULE, NULL);
	bg_scoped(address_traffic_free) struct address_traffic listed =
		address_traffic_make(kind, BG_HOOK_XDP, count, NULL);
	enum bg_family family = bg_family_of(kind);
	struct bg_link_counters counters;
	double observed, predicted;

	fill_with_neighbours(&clean, &list);
	for (size_t i = 0; i < count; i++)
		address_traffic_set(&listed, i, list.rules.items[i].first);
	rig_add_segment(rig, BG_DROP, segment_of_list(&list, 0, 1));
	rig_load(rig);

	packets_send_all(BG_HOOK_XDP, &clean.traffic, rig);
	counters = rig_counters(rig, false);
	assert_int_equal(counters.verdicts[BG_PASS].packets, count * CLEAN_PER_RULE);
	assert_int_equal(counters.verdicts[BG_DROP].packets, 0);
	observed =
		(double)counters.gates[family].false_positives /
		(double)(counters.gates[family].false_positives + counters.gates[family].negatives);
	predicted = bg_image_gate_health(&((struct bg_image *)rig->image.data)->gates[family])
			    .predicted_rate;
	assert_float_equal(observed, predicted, predicted / 12);
	assert_float_equal(predicted, rig->input.target_rate, rig->input.target_rate / 12);

	packets_send_all(BG_HOOK_XDP, &listed.traffic, rig);
	assert_int_equal(rig_counters(rig, false).verdicts[BG_DROP].packets, count);
}

static void a_million_ipv4_addresses_drop_and_ten_million_others_pass(void **state)
{
	check_large_list(*state, BG_RULE_IPV4, large_list());
}

static void the_same_holds_for_ipv6(void **state)
{
	check_large_list(*state, BG_RULE_IPV6, 30 * 1000UL);
}

static void a_gate_doubles_until_it_is_under_the_fill_alarm(void **state)
{
	bg_scoped(address_list_free) struct address_list list =
		address_list_make("singles", BG_RULE_IPV4, 5000);
	bg_scoped(address_traffic_free) struct address_traffic listed =
		address_traffic_make(BG_RULE_IPV4, BG_HOOK_XDP, 5000, NULL);
	struct rig *rig = *state;
	struct bg_gate before, after;

	for (size_t i = 0; i < list.rules.count; i++)
		address_traffic_set(&listed, i, list.rules.items[i].first);
	rig_add_segment(rig, BG_DROP, segment_of_list(&list, 0, 1));
	rig_load(rig);
	before = ((struct bg_image *)rig->image.data)->gates[BG_GATE_IPV4];
	rig->input.fill_alarm = bg_image_gate_health(&before).fill_ratio * 0.45;
	rig_load(rig);
	after = ((struct bg_image *)rig->image.data)->gates[BG_GATE_IPV4];
	assert_int_equal(after.words, 4 * before.words);
	assert_true(bg_image_gate_health(&after).fill_ratio <= rig->input.fill_alarm);
	packets_send_all(BG_HOOK_XDP, &listed.traffic, rig);
	assert_int_equal(rig_counters(rig, false).verdicts[BG_DROP].packets, list.rules.count);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_million_ipv4_addresses_drop_and_ten_million_others_pass),
		rig_test(the_same_holds_for_ipv6),
		rig_test(a_gate_doubles_until_it_is_under_the_fill_alarm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
