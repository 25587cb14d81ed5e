# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Feeds: each format from file to enforced, and small pushes beside large lists."""

from contextlib import closing

import feed_samples as samples
from harness import BUILD, Row, need_root, timed
from lab import Lab, Pair

MILLION = 1_000_000
ENTRIES = {"addresses": samples.addresses, "domains": samples.names, "URLs": samples.urls}
# No format may cost more than twice the plain list for each byte.
TARGET = 0.5


def run(gate, *arguments):
    return timed(BUILD / "bloomgate", *arguments, env=gate.environment)


def push_cost(gate, path, text):
    """Seconds for a first push of the text, and nanoseconds for each of its bytes."""
    path.write_text(text)
    times = []
    for _ in range(2):
        times.append(run(gate, "push", "feed", path))
        run(gate, "remove", "feed")
    return min(times), min(times) * 1e9 / len(text)


def format_rows(bench, gate, kind):
    formats = {name: write for name, write in samples.FORMATS[kind].items()
               if bench.wants(f"1M {kind} as {name}")}
    if not formats:
        return
    entries, path = ENTRIES[kind](MILLION), bench.scratch / "feed"
    write_plain = samples.each("http://{}\n") if kind == "URLs" else samples.plain
    seconds, plain = push_cost(gate, path, write_plain(entries))
    yield Row(f"1M {kind} as a plain list ({seconds * 1000:.0f} ms)", plain, "ns/byte")
    for name, write in formats.items():
        seconds, cost = push_cost(gate, path, write(entries))
        yield Row(f"1M {kind} as {name} ({seconds * 1000:.0f} ms)", cost, "ns/byte",
                  {"plain": plain}, TARGET)


def small_push_rows(bench, gate, kind):
    work, path = f"Push 1,000 lines beside 5M {kind}", bench.scratch / "feed"
    if not bench.wants(work):
        return
    with open(path, "w") as large:
        for seed in range(5):
            large.write(samples.plain(ENTRIES[kind](MILLION, seed)))
    run(gate, "push", "large", path)
    times = []
    for seed in 10, 11:
        path.write_text(samples.plain(ENTRIES[kind](1000, seed)))
        times.append(run(gate, "push", "small", path))
    yield Row(work, min(times) * 1000, "ms", limit=2000)
    run(gate, "remove", "large")
    run(gate, "remove", "small")


def rows(bench):
    need_root()
    with closing(Lab()) as lab:
        gate = Pair(lab).gate.start()
        for kind in ENTRIES:
            yield from format_rows(bench, gate, kind)
        for kind in "addresses", "domains":
            yield from small_push_rows(bench, gate, kind)
