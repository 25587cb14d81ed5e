/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* What a hook costs by itself. ip and tc choose a program by its section. */

#include <linux/bpf.h>
#include <linux/pkt_cls.h>

#include <bpf/bpf_helpers.h>

SEC("xdp_pass")
int pass_in_xdp(struct xdp_md *ctx)
{
	return XDP_PASS;
}

SEC("xdp_drop")
int drop_in_xdp(struct xdp_md *ctx)
{
	return XDP_DROP;
}

SEC("tc_pass")
int pass_in_tc(struct __sk_buff *ctx)
{
	return TC_ACT_UNSPEC;
}

SEC("tc_drop")
int drop_in_tc(struct __sk_buff *ctx)
{
	return TC_ACT_SHOT;
}

char bench_license[] SEC("license") = "Dual BSD/GPL";
