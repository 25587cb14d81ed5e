# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The lists of support/address_lists.c as files, and as ipset and nftables take them."""

import subprocess
from dataclasses import dataclass

from harness import program


@dataclass(frozen=True)
class AddressList:
    shape: str
    family: int
    count: int

    @property
    def arguments(self):
        return (self.shape, str(self.family), str(self.count))

    def file(self, directory, *keys):
        """The rules, or with ("clean" or "listed", count) addresses to try against them."""
        words = (*self.arguments, *map(str, keys))
        path = directory / "-".join(words)
        if not path.exists():
            with path.open("w") as out:
                subprocess.run([program("bench_list"), *words], stdout=out, check=True)
        return path

    def sets(self, directory):
        """Both peers are fastest with single addresses in a set of their own."""
        rules = self.file(directory).read_text().split()
        sets = {"singles": [rule for rule in rules if "/" not in rule],
                "prefixes": [rule for rule in rules if "/" in rule]}
        return {name: members for name, members in sets.items() if members}

    def ipset_script(self, sets):
        family = "inet" if self.family == 4 else "inet6"
        return "".join(
            f"create {name} hash:{'ip' if name == 'singles' else 'net'} family {family} "
            f"hashsize {len(members) // 2} maxelem {len(members)}\n"
            + "".join(f"add {name} {member}\n" for member in members)
            for name, members in sets.items())

    def nft_sets(self, sets):
        return "".join(
            f"set {name} {{ type ipv{self.family}_addr; "
            + (f"size {len(members)};" if name == "singles" else "flags interval;")
            + f" elements = {{ {','.join(members)} }}; }}\n"
            for name, members in sets.items())


# A name, a list, and the targets for clean and for listed traffic.
TARGETED = tuple(
    (f"{name}, IPv{family}", AddressList(shape, family, count), targets)
    for name, shape, counts, targets in (
        ("1M addresses", "singles", (1_000_000, 1_000_000), (3, 4)),
        ("1M with 2% prefixes", "mixed", (1_000_000, 1_000_000), (5, 4)),
        ("Country prefixes", "country", (29_000, 10_000), (5, None)),
        ("10k addresses", "singles", (10_000, 10_000), (2, 1.2)),
    )
    for family, count in zip((4, 6), counts))
