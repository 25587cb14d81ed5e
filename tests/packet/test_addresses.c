/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Address rules in the real program, on built packets. */

#include <netinet/in.h>

#include "base/clock.h"
#include "base/scope.h"
#include "support/rig.h"

#define US "198.18.0.1"
#define US6 "2001:db8:ffff::1"

static enum bg_action from(struct rig *rig, const char *source)
{
	return rig_run_everywhere(rig, frame_of(source, strchr(source, ':') ? US6 : US));
}

static void either_address_can_drop_and_neighbours_pass(void **state)
{
	struct rig *rig = *state;

	rig_add_list(
		rig, BG_DROP,
		"192.0.2.7 198.51.100.0/24 203.0.113.5-203.0.113.9 2001:db8::7 2001:db8:1::/48");
	rig_load(rig);
	assert_int_equal(from(rig, "192.0.2.7"), BG_DROP);
	assert_int_equal(from(rig, "192.0.2.8"), BG_PASS);
	assert_int_equal(from(rig, "198.51.100.255"), BG_DROP);
	assert_int_equal(from(rig, "198.51.101.0"), BG_PASS);
	assert_int_equal(from(rig, "203.0.113.4"), BG_PASS);
	assert_int_equal(from(rig, "203.0.113.9"), BG_DROP);
	assert_int_equal(from(rig, "2001:db8::7"), BG_DROP);
	assert_int_equal(from(rig, "2001:db9::7"), BG_PASS);
	assert_int_equal(from(rig, "2001:db8:1:ffff::1"), BG_DROP);
	assert_int_equal(from(rig, "::c000:207"), BG_PASS);
	assert_int_equal(rig_run_everywhere(rig, frame_of(US, "192.0.2.7")), BG_DROP);
	assert_int_equal(rig_run_everywhere(rig, frame_of(US6, "2001:db8::7")), BG_DROP);
}

static void every_wrapping_is_seen_through(void **state)
{
	static const char jumbo[8900];
	const struct frame_spec wrappings[] = {
		{.vlan_tags = 1},
		{.vlan_tags = 2},
		{.pppoe = true},
		{.vlan_tags = 2, .pppoe = true},
		{.options = true},
		{.more_fragments = true},
		{.fragment_offset = 1480, .payload = jumbo, .payload_length = 8},
	};
	const char *const pairs[][3] = {{"192.0.2.7", "192.0.2.8", US},
					{"2001:db8::7", "2001:db8::8", US6}};
	struct rig *rig = *state;

	rig_add_list(rig, BG_DROP, "192.0.2.7 2001:db8::7");
	rig_load(rig);
	for (size_t i = 0; i < bg_count_of(wrappings) * 4; i++) {
		struct frame_spec spec = wrappings[i / 4];

		spec.source = pairs[i % 2][i / 2 % 2];
		spec.destination = pairs[i % 2][2];
		assert_int_equal(rig_run_everywhere(rig, build_frame(&spec)),
				 i / 2 % 2 ? BG_PASS : BG_DROP);
	}
	uint64_t before = rig_counters(rig, false).verdicts[BG_DROP].bytes;
	const struct frame *big =
		frame_of("192.0.2.7", US, .payload = jumbo, .payload_length = sizeof(jumbo));

	assert_int_equal(rig_run(rig, BG_HOOK_XDP, big), BG_DROP);
	assert_int_equal(rig_counters(rig, false).verdicts[BG_DROP].bytes - before, big->length);
}

static void an_address_is_decided_once_the_ip_header_is_whole(void **state)
{
	struct rig *rig = *state;
	struct frame *frame = frame_of("192.0.2.7", US);
	struct bg_stats stats;

	rig_add_list(rig, BG_DROP, "192.0.2.7");
	rig_load(rig);
	frame->length = frame->transport;
	assert_int_equal(rig_run(rig, BG_HOOK_XDP, frame), BG_DROP);
	frame->length--;
	assert_int_equal(rig_run(rig, BG_HOOK_XDP, frame), BG_PASS);
	bg_datapath_sum(rig->datapath, "bg_stats", 0, &stats, sizeof(stats));
	assert_int_equal(stats.unreadable_headers, 1);
}

static void order_is_protection_allow_ban_drop_flag(void **state)
{
	struct rig *rig = *state;

	rig_add_list(rig, BG_FLAG, "192.0.2.0/24");
	rig_add_list(rig, BG_DROP, "192.0.2.0/25 @@192.0.2.5");
	rig_add_list(rig, BG_ALLOW, "192.0.2.1 " US);
	rig_load(rig);
	rig_mark(rig, BG_IS_PROTECTED, "192.0.2.2", BG_FOREVER);
	rig_mark(rig, BG_IS_ALLOWED, "192.0.2.3", BG_FOREVER);
	rig_mark(rig, BG_IS_BANNED, "192.0.2.0/30", BG_FOREVER);
	rig_mark(rig, BG_IS_BANNED, "192.0.2.201", BG_FOREVER);
	assert_int_equal(from(rig, "192.0.2.1"), BG_PASS);
	assert_int_equal(from(rig, "192.0.2.2"), BG_PASS);
	assert_int_equal(from(rig, "192.0.2.3"), BG_PASS);
	assert_int_equal(from(rig, "192.0.2.4"), BG_DROP);
	assert_int_equal(from(rig, "192.0.2.5"), BG_FLAG);
	assert_int_equal(from(rig, "192.0.2.200"), BG_FLAG);
	assert_int_equal(from(rig, "192.0.2.201"), BG_DROP);
}

static void an_expired_ban_hides_nothing(void **state)
{
	struct rig *rig = *state;

	rig_load(rig);
	rig_mark(rig, BG_IS_BANNED, "2001:db8::1", bg_boot_ms() - 1);
	assert_int_equal(from(rig, "2001:db8::1"), BG_PASS);
	rig_mark(rig, BG_IS_BANNED, "2001:db8::/61", bg_boot_ms() + 600000);
	assert_int_equal(from(rig, "2001:db8::1"), BG_DROP);
	assert_int_equal(from(rig, "2001:db8:0:8::1"), BG_PASS);
	rig_mark(rig, BG_IS_BANNED, "192.0.0.0/7", BG_FOREVER);
	assert_int_equal(from(rig, "193.255.2.1"), BG_DROP);
	bg_datapath_control(rig->datapath)->paused_until = bg_boot_ms() + 600000;
	assert_int_equal(from(rig, "193.255.2.1"), BG_FLAG);
	bg_datapath_control(rig->datapath)->paused_until = bg_boot_ms() - 1;
	assert_int_equal(from(rig, "193.255.2.1"), BG_DROP);
}

static void dhcp_and_neighbour_discovery_pass_only_on_link(void **state)
{
	struct rig *rig = *state;

	rig_add_list(rig, BG_DROP, "192.0.2.0/23 2001:db8::/64");
	rig_load(rig);
	/* With no address yet, any server may offer one. */
	assert_int_equal(
		rig_run(rig, BG_HOOK_XDP, frame_of("192.0.3.9", "255.255.255.255", 0, 67, 68)),
		BG_PASS);
	assert_int_equal(rig_run(rig, BG_HOOK_XDP, frame_of("192.0.3.9", "192.0.3.10", 0, 67, 68)),
			 BG_PASS);
	assert_int_equal(rig_run(rig, BG_HOOK_XDP, frame_of("192.0.3.9", "192.0.3.10", 0, 53, 68)),
			 BG_DROP);
	rig_mark(rig, BG_IS_OWN, US, BG_FOREVER);
	rig_mark(rig, BG_IS_ON_LINK, "192.0.2.0/24", BG_FOREVER);
	assert_int_equal(rig_run_everywhere(rig, frame_of("192.0.2.9", US, 0, 67, 68)), BG_PASS);
	assert_int_equal(rig_run_everywhere(rig, frame_of("192.0.2.9", US, 0, 67, 53)), BG_DROP);
	assert_int_equal(rig_run_everywhere(rig, frame_of("192.0.3.9", US, 0, 67, 68)), BG_DROP);
	for (int hops = 254; hops <= 255; hops++)
		for (int type = 135; type >= 128; type -= 7)
			assert_int_equal(
				rig_run_everywhere(rig,
						   frame_of("2001:db8::9", US6, IPPROTO_ICMPV6,
							    .icmp_type = type, .hop_limit = hops)),
				hops == 255 && type == 135 ? BG_PASS : BG_DROP);
}

static void guarded_lists_lose_whole_blocks_only(void **state)
{
	struct bg_subnet subnet = {BG_RULE_IPV4, 0xc0000201, {0xc0000200, 0xc00002ff}};
	struct rig *rig = *state;

	rig->input.subnets = (struct bg_subnets){&subnet, 1};
	rig_add_list(rig, BG_DROP,
		     "0.0.0.0/0 10.0.0.0/7 10.1.2.3 10.9.0.0/16 192.0.2.0/23 f000::/4")
		->guarded = true;
	rig_load(rig);
	assert_int_equal(from(rig, "203.0.113.1"), BG_PASS);
	assert_int_equal(from(rig, "10.1.2.4"), BG_PASS);
	assert_int_equal(from(rig, "10.1.2.3"), BG_DROP);
	assert_int_equal(from(rig, "10.9.2.3"), BG_DROP);
	assert_int_equal(from(rig, "11.0.0.0"), BG_DROP);
	assert_int_equal(from(rig, "192.0.2.2"), BG_PASS);
	assert_int_equal(from(rig, "192.0.3.2"), BG_DROP);
	assert_int_equal(from(rig, "fd00::1"), BG_PASS);
	assert_int_equal(from(rig, "f000::1"), BG_DROP);
}

#define arrives(...) rig_run(rig, BG_HOOK_XDP, frame_of(peer, us, __VA_ARGS__))
#define leaves(...) rig_run(rig, BG_HOOK_TC_EGRESS, frame_of(us, peer, __VA_ARGS__))

static void direction_follows_who_started(void **state)
{
	struct rig *rig = *state;

	rig->features.connections = true;
	rig_add_list(rig, BG_DROP, "192.0.2.7 2001:db8::7")->direction = BG_DIRECTION_FROM;
	rig_add_list(rig, BG_DROP, "192.0.2.9")->direction = BG_DIRECTION_TO;
	rig_load(rig);
	for (int v6 = 0; v6 < 2; v6++) {
		const char *peer = v6 ? "2001:db8::7" : "192.0.2.7", *us = v6 ? US6 : US;
		int icmp = v6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP, ping = v6 ? 128 : 8,
		    pong = v6 ? 129 : 0;

		assert_int_equal(arrives(IPPROTO_TCP, .tcp_flags = 0x02), BG_DROP);
		assert_int_equal(arrives(IPPROTO_TCP, .tcp_flags = 0x02, .options = true), BG_DROP);
		assert_int_equal(leaves(IPPROTO_TCP, .tcp_flags = 0x02), BG_PASS);
		assert_int_equal(arrives(IPPROTO_TCP, .tcp_flags = 0x12), BG_PASS);
		assert_int_equal(arrives(IPPROTO_TCP, .tcp_flags = 0x10), BG_PASS);
		assert_int_equal(arrives(IPPROTO_UDP, 123, 5000), BG_DROP);
		assert_int_equal(leaves(IPPROTO_UDP, 5000, 123), BG_PASS);
		assert_int_equal(arrives(IPPROTO_UDP, 123, 5000), BG_PASS);
		assert_int_equal(arrives(IPPROTO_UDP, 123, 5001), BG_DROP);
		assert_int_equal(arrives(icmp, 7, .icmp_type = pong), BG_DROP);
		assert_int_equal(leaves(icmp, 7, .icmp_type = ping), BG_PASS);
		assert_int_equal(arrives(icmp, 7, .icmp_type = pong), BG_PASS);
		assert_int_equal(arrives(icmp, 7, .icmp_type = ping), BG_DROP);
		assert_int_equal(arrives(icmp, .icmp_type = v6 ? 2 : 3), BG_PASS);
	}
	const char *peer = "192.0.2.9", *us = US;

	assert_int_equal(leaves(IPPROTO_TCP, .tcp_flags = 0x02), BG_DROP);
	assert_int_equal(arrives(IPPROTO_TCP, .tcp_flags = 0x02), BG_PASS);
	assert_int_equal(leaves(IPPROTO_TCP, .tcp_flags = 0x12), BG_PASS);
	assert_int_equal(leaves(IPPROTO_UDP, 123, 5000), BG_DROP);
	assert_int_equal(arrives(IPPROTO_UDP, 5000, 123), BG_PASS);
	assert_int_equal(leaves(IPPROTO_UDP, 123, 5000), BG_PASS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(either_address_can_drop_and_neighbours_pass),
		rig_test(every_wrapping_is_seen_through),
		rig_test(an_address_is_decided_once_the_ip_header_is_whole),
		rig_test(order_is_protection_allow_ban_drop_flag),
		rig_test(an_expired_ban_hides_nothing),
		rig_test(dhcp_and_neighbour_discovery_pass_only_on_link),
		rig_test(guarded_lists_lose_whole_blocks_only),
		rig_test(direction_follows_who_started),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
