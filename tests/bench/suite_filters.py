# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Filter library: CPU time a key at a 1% false-positive rate, hashing included."""

from harness import Row, json_lines, program

KINDS = ("blocked", "bloom", "cuckoo", "counting", "scalable")
TARGETS = {("blocked", "absent"): 10, ("bloom", "absent"): 4}
WORK = {
    "absent": "batch lookups of absent keys",
    "present": "batch lookups of present keys",
    "singly": "single lookups of absent keys",
    "insert": "batch inserts",
}


def rows(bench):
    for millions in (1, 20):
        for keys in ("integers", "strings"):
            # Work without a target is shown for the hardest case only.
            works = WORK if (millions, keys) == (20, "strings") else ["absent"]
            names = {(kind, work): f"{kind}, {millions}M {keys}, {WORK[work]}"
                     for kind in KINDS for work in works}
            wanted = {case: name for case, name in names.items() if bench.wants(name)}
            if not wanted:
                continue
            subjects = ["libbloom", *dict.fromkeys(kind for kind, _ in wanted)]
            costs = dict(zip(subjects, json_lines(
                program("bench_filters"), millions * 1_000_000, keys, *subjects)))
            for (kind, work), name in wanted.items():
                if work == "absent":
                    name += f" ({costs[kind]['rate']:.2%} pass)"
                yield Row(name, costs[kind][work], "ns", {"libbloom": costs["libbloom"][work]},
                          TARGETS.get((kind, work)))
