# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Addresses: cost of a packet in BPF, above an empty program."""

from harness import json_lines, need_root, packet_row, program

# A name, a shape, the rules in IPv4 and IPv6, and the targets for clean and listed traffic.
LISTS = (
    ("1M addresses", "singles", (1_000_000, 1_000_000), (3, 4)),
    ("1M with 2% prefixes", "mixed", (1_000_000, 1_000_000), (5, 4)),
    ("Country prefixes", "country", (29_000, 10_000), (5, 4)),
    ("10k addresses", "singles", (10_000, 10_000), (2, 1.2)),
)


def rows(bench):
    need_root()
    for name, shape, counts, targets in LISTS:
        for family, count in zip((4, 6), counts):
            work = f"{name}, IPv{family}, XDP"
            if not bench.wants(work):
                continue
            costs = json_lines(program("bench_addresses"), shape, family, count, "xdp", "peers=1")
            for traffic, cost, target in zip(("clean", "listed"), costs, targets):
                yield packet_row(f"{work}, {traffic}", cost, target)
