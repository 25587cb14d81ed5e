# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Addresses: cost of a real packet through a veth pair, above the empty hook."""

from contextlib import closing

from address_lists import TARGETED
from harness import BUILD, Row, Skipped, need, need_root, program
from hooks import TCX_DROP, TCX_NEXT, add_tcx_program, has_tcx
from lab import Lab, Pair

EMPTY_PROGRAMS = BUILD / "bpf/tests/bench/empty.bpf.o"
# The destination of the frames that bench_flood sends.
RECEIVER_MAC = "02:00:00:00:00:01"
MODES = ("native", "tc")
# A cost is the difference of two times of a microsecond or more. Less than this is noise.
RESOLUTION_NS = 10


class Receiver:
    """A namespace at the far end of one of the sender's links."""

    def __init__(self, lab, sender):
        self.host = lab.host()
        self.link = f"to{self.host.name.split('-')[-1]}"
        lab.connect(self.host, [f"{Pair.US}/24", f"{Pair.US6}/64"], sender, [], b_name=self.link)
        self.host.ip(f"link set eth0 address {RECEIVER_MAC}")
        self.host.sysctl("ipv4/conf/all/rp_filter", 0)
        self.host.sysctl("ipv4/conf/eth0/rp_filter", 0)

    def delivered(self):
        counts = self.host.run("nstat", "-asz", "IpInUnknownProtos", "Ip6InUnknownProtos").stdout
        return sum(int(line.split()[1]) for line in counts.splitlines()[1:])


def add_iptables_rule(host, family, *rule):
    command = "iptables-legacy" if family == 4 else "ip6tables-legacy"
    host.run(command, "-t", "raw", "-A", "PREROUTING", *rule)


def add_nft_chain(host, rules, sets=""):
    host.run("nft", "-f", "-", input=f"""table netdev bench {{ {sets}
        chain ingress {{ type filter hook ingress device eth0 priority 0; {rules} }}
    }}""")


def attach_empty(host, hook, verdict):
    """The hook of one contender, with a fixed verdict."""
    if hook == "native":
        host.ip(f"link set eth0 xdpdrv obj {EMPTY_PROGRAMS} sec xdp_{verdict}")
    elif hook == "tc" and has_tcx(host):
        add_tcx_program(host, "ingress", TCX_DROP if verdict == "drop" else TCX_NEXT)
    elif hook == "tc":
        host.run("tc", "-batch", "-", input="qdisc add dev eth0 clsact\n"
                 f"filter add dev eth0 ingress bpf da obj {EMPTY_PROGRAMS} sec tc_{verdict}\n")
    elif hook == "ipset":
        for family in (4, 6):
            add_iptables_rule(host, family, "-j", "DROP" if verdict == "drop" else "ACCEPT")
    else:
        add_nft_chain(host, "drop;" if verdict == "drop" else "")


def attach_filter(lab, host, hook, rules, scratch):
    if hook in MODES:
        lab.gate(host, "-i", "eth0", "--mode", hook).start()("push", "list", rules.file(scratch))
        return
    sets = rules.sets(scratch)
    if hook == "ipset":
        host.run("ipset", "restore", input=rules.ipset_script(sets))
        for end in ("src", "dst"):
            for name in sets:
                add_iptables_rule(host, rules.family, "-m", "set", "--match-set", name, end,
                                  "-j", "DROP")
    else:
        header = "ip" if rules.family == 4 else "ip6"
        matches = (f"{header} {end} @{name} drop;" for end in ("saddr", "daddr") for name in sets)
        add_nft_chain(host, " ".join(matches), rules.nft_sets(sets))


def flood(sender, rules, traffic, receivers):
    """Nanoseconds from send to verdict for each receiver, once it has shown the right verdicts."""
    before = [receiver.delivered() for receiver in receivers]
    sent, *costs = sender.run(program("bench_flood"), *rules.arguments, traffic,
                              *(receiver.link for receiver in receivers)).stdout.split()
    for receiver, earlier in zip(receivers, before):
        delivered = receiver.delivered() - earlier
        assert delivered == (int(sent) if traffic == "clean" else 0), (
            f"{receiver.link} let through {delivered} of {sent} {traffic} packets")
    return list(map(float, costs))


def usable_hooks():
    hooks, skipped = list(MODES), {}
    for peer, programs in (("ipset", ("ipset", "iptables-legacy")), ("nftables", ("nft",))):
        try:
            need(*programs)
            hooks.append(peer)
        except Skipped as reason:
            skipped[peer] = reason
    return hooks, skipped


def rows(bench):
    need_root()
    hooks, skipped = usable_hooks()
    with closing(Lab()) as lab:
        sender = lab.host()
        empties = {"clean": [], "listed": []}
        for traffic, verdict in (("clean", "pass"), ("listed", "drop")):
            for hook in hooks:
                empties[traffic].append(Receiver(lab, sender))
                attach_empty(empties[traffic][-1].host, hook, verdict)
        for work, rules, targets in TARGETED:
            if not bench.wants(work):
                continue
            with closing(Lab()) as filters_lab:
                filters = [Receiver(filters_lab, sender) for _ in hooks]
                for hook, receiver in zip(hooks, filters):
                    attach_filter(filters_lab, receiver.host, hook, rules, bench.scratch)
                for (traffic, empty), target in zip(empties.items(), targets):
                    totals = flood(sender, rules, traffic, filters + empty)
                    costs = {hook: max(total - base, RESOLUTION_NS)
                             for hook, total, base in zip(hooks, totals, totals[len(hooks):])}
                    for mode, cost in [(mode, costs.pop(mode)) for mode in MODES]:
                        yield Row(f"{work}, {traffic}, {mode}", cost, "ns", costs | skipped, target)
