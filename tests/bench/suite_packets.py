# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Addresses: cost of a packet in BPF, above an empty program."""

from address_lists import TARGETED, AddressList
from harness import json_lines, need_root, packet_row, program

MILLION = AddressList("singles", 4, 1_000_000)
SMALL4 = AddressList("singles", 4, 10_000)
SMALL6 = AddressList("singles", 6, 10_000)

# Work that has no target: a name, a list, a hook and the settings of bench_addresses.c.
SWEEP = (
    ("10k addresses, tc ingress", SMALL4, "ingress", "peers=1"),
    ("10k addresses, tc egress", SMALL4, "egress", "peers=1"),
    ("10k addresses, both of a packet's changing", SMALL4, "xdp", "peers=1 router=1"),
    ("Cloud prefixes, IPv4", AddressList("cloud", 4, 100_000), "xdp", "peers=1"),
    ("Cloud prefixes, IPv6", AddressList("cloud", 6, 100_000), "xdp", "peers=1"),
    ("1M in crowded /24s", AddressList("clustered", 4, 1_000_000), "xdp", ""),
    ("1M in 256 lists", MILLION, "xdp", "lists=256"),
    ("10k addresses, each in 2 lists", SMALL4, "xdp", "copies=2"),
    ("10k addresses, each in 10 lists", SMALL4, "xdp", "copies=10"),
    ("QinQ and PPPoE", SMALL4, "xdp", "vlans=2 pppoe=1"),
    ("IPv6 fragments with options", SMALL6, "xdp", "options=1 fragment=8"),
    ("While events are watched", SMALL4, "xdp", "watched=100"),
    ("A list with a direction, TCP SYN", SMALL4, "xdp", "from=1 protocol=6"),
    ("A list with a direction, UDP", SMALL4, "xdp", "from=1"),
    ("Beside name rules, TCP", SMALL4, "xdp", "names=1 protocol=6"),
    ("Beside name rules, TCP, tc egress", SMALL4, "egress", "names=1 protocol=6"),
    ("10k bans", SMALL4, "xdp", "as_bans=1"),
    ("10k bans of 21 lengths, IPv6", AddressList("cloud", 6, 10_000), "xdp", "as_bans=1"),
    ("1M bans", MILLION, "xdp", "as_bans=1"),
)


def measure(work, rules, hook, settings, targets=(None, None)):
    costs = json_lines(program("bench_addresses"), *rules.arguments, hook, *settings.split())
    for traffic, cost, target in zip(("clean", "listed"), costs, targets):
        yield packet_row(f"{work}, {traffic}", cost, target)


def rows(bench):
    need_root()
    for work, rules, targets in TARGETED:
        if bench.wants(work):
            yield from measure(work, rules, "xdp", "peers=1", targets)
    for work, *arguments in SWEEP:
        if bench.wants(work):
            yield from measure(work, *arguments)
