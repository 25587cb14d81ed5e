# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What a benchmark suite is given, and what it yields."""

import json
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / os.environ.get("BUILD", "build")


class Skipped(Exception):
    """Stands in for a figure that could not be taken. Raising it skips the rest of a suite."""


@dataclass
class Row:
    work: str
    ours: float | Skipped
    unit: str
    peers: dict[str, float | Skipped] = field(default_factory=dict)
    # How many times better than the best peer we aim to be.
    target: float | None = None
    # The worst figure of our own that is good enough.
    limit: float | None = None
    higher_is_better: bool = False

    @property
    def ratio(self):
        peers = [value for value in self.peers.values() if not isinstance(value, Skipped)]
        if not peers or isinstance(self.ours, Skipped) or min(self.ours, *peers) <= 0:
            return None
        return self.ours / max(peers) if self.higher_is_better else min(peers) / self.ours

    @property
    def result(self):
        if isinstance(self.ours, Skipped) or (self.target and self.ratio is None):
            return "skipped"
        checks = [self.ratio >= self.target] if self.target else []
        if self.limit is not None:
            checks.append(self.ours >= self.limit if self.higher_is_better
                          else self.ours <= self.limit)
        return "" if not checks else "met" if all(checks) else "MISSED"


@dataclass
class Bench:
    # A directory on disk that is removed after the suite.
    scratch: Path
    pattern: str

    def wants(self, *works):
        """Whether ROWS selects any of these. Ask before doing a row's work."""
        return any(re.search(self.pattern, work, re.IGNORECASE) for work in works)


def need_root():
    if os.geteuid():
        raise Skipped("needs root")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            raise Skipped(f"{program} is not installed")


def or_skipped(measure, *arguments):
    """The figure, or the Skipped that taking it raised."""
    try:
        return measure(*arguments)
    except Skipped as reason:
        return reason


def program(name):
    """The path of what tests/bench/NAME.c builds."""
    return BUILD / "tests/bench" / name


def json_lines(*command):
    """Runs a command that prints one JSON value a line."""
    output = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line) for line in output.splitlines()]


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def best_seconds(action, repeats=3):
    """Other load only ever adds time, so the shortest run is the truest."""
    return min(seconds(action) for _ in range(repeats))


def packet_row(work, costs, target=None):
    """A row from what packet_costs_print() wrote, in which our program is "bloomgate"."""
    peers = {name: cost for name, cost in costs.items() if name != "bloomgate"}
    return Row(work, costs["bloomgate"], "ns", peers, target)


def timed(*command, expect=(0,), **options):
    """Seconds that a command takes. Its output goes nowhere unless `stdout` says so."""
    options.setdefault("stdout", subprocess.DEVNULL)
    start = time.perf_counter()
    result = subprocess.run(list(map(str, command)), stderr=subprocess.PIPE, **options)
    elapsed = time.perf_counter() - start
    assert result.returncode in expect, f"{command} gave {result.returncode}: {result.stderr}"
    return elapsed
