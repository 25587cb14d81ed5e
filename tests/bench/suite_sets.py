# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Sets: wall time a key through the command line, with filters sized for 1%."""

import random
from contextlib import closing

from harness import BUILD, Row, need, need_root, or_skipped, timed
from lab import Lab

MILLION = 1_000_000
ABSENT, PRESENT = 3 * MILLION, 200_000
NO_MATCH = 1


def write_keys(path, count, seed):
    """Random keys of 24 characters. A shorter file with the same seed is a prefix."""
    source = random.Random(seed)
    with open(path, "w") as file:
        for _ in range(count // PRESENT):
            print(source.randbytes(12 * PRESENT).hex("\n", 12), file=file)
    return path


def nanoseconds(keys, *command, repeats=3, **options):
    """For each key, in the best of a few runs."""
    def once():
        with open(keys) as lines:
            return timed(*command, stdin=lines, expect=(0, NO_MATCH), **options)

    return min(once() for _ in range(repeats)) * 1e9 / (keys.stat().st_size // 25)


def dcso_costs(scratch, count, added, absent, present):
    need("bloom")
    path = scratch / "dcso.bloom"
    return (nanoseconds(added, "bloom", "create", "-n", count, "-p", 0.01, path, repeats=1),
            nanoseconds(absent, "bloom", "check", path),
            nanoseconds(present, "bloom", "check", path))


def our_costs(scratch, count, added, absent, present, *options):
    with closing(Lab()) as lab:
        gate = lab.gate(lab.host())
        (scratch / "sets").mkdir(exist_ok=True)
        (gate.directory / "sets").symlink_to(scratch / "sets")
        gate.start()("set", "new", "s", "--kind", "blocked", "--keys", count, *options)

        def cost(keys, command, repeats=3):
            return nanoseconds(keys, BUILD / "bloomgate", "set", command, "s", "-", repeats=repeats,
                               env=gate.environment)

        costs = cost(added, "add", 1), cost(absent, "check"), cost(present, "check")
        gate("set", "remove", "s")
        return costs


def rows(bench):
    need_root()
    works = (("`set add -`", None), ("`set check -`, absent keys", 2),
             ("`set check -`, present keys", None))
    for count in (MILLION, 20 * MILLION):
        cases = {f"{exactness} set of {count // MILLION}M": options
                 for exactness, options in (("exact", ()), ("approximate", ("--approximate",)))}
        cases = {case: options for case, options in cases.items()
                 if bench.wants(*(f"{work}, {case}" for work, _ in works))}
        if not cases:
            continue
        inputs = (bench.scratch, count, write_keys(bench.scratch / "added", count, 1),
                  write_keys(bench.scratch / "absent", ABSENT, 2),
                  write_keys(bench.scratch / "present", PRESENT, 1))
        peer = or_skipped(dcso_costs, *inputs)
        peers = peer if isinstance(peer, tuple) else [peer] * len(works)
        for case, options in cases.items():
            for (work, target), ours, theirs in zip(works, our_costs(*inputs, *options), peers):
                yield Row(f"{work}, {case}", ours, "ns", {"DCSO bloom": theirs}, target)
