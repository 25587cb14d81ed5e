# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Runs the benchmark suites and prints a Markdown table for each.

A suite is a file suite_NAME.py here. The first line of its docstring is its title, and its
function rows(bench) takes a harness.Bench and yields harness.Row objects.
"""

import argparse
import importlib
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

from harness import BUILD, Bench, Skipped

HERE = Path(__file__).resolve().parent
COLUMNS = ("Work", "bloomgate", "Peers", "Ratio", "Target", "Result")


def figure(value, unit):
    if isinstance(value, Skipped):
        return f"skipped ({value})"
    digits = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    return f"{value:,.{digits}f} {unit}".strip()


def target_text(row):
    parts = [f"{row.target:g}x"] if row.target else []
    if row.limit is not None:
        parts.append(f"{'at least' if row.higher_is_better else 'under'} {row.limit:g} {row.unit}")
    return ", ".join(parts)


def print_cells(cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def print_row(row):
    peers = "; ".join(f"{name} {figure(value, row.unit)}" for name, value in row.peers.items())
    ratio = "" if row.ratio is None else figure(row.ratio, "") + "x"
    print_cells((row.work, figure(row.ours, row.unit), peers, ratio, target_text(row), row.result))


def run_suite(name, pattern):
    suite = importlib.import_module(f"suite_{name}")
    print(f"\n## {suite.__doc__.splitlines()[0].rstrip('.')}\n")
    print_cells(COLUMNS)
    print_cells(["---"] * len(COLUMNS))
    with tempfile.TemporaryDirectory(prefix="bloomgate-bench-") as scratch:
        try:
            for row in suite.rows(Bench(Path(scratch), pattern)):
                print_row(row)
        except Skipped as reason:
            print_cells(("The rest", figure(reason, ""), "", "", "", "skipped"))


def main():
    names = sorted(path.stem.removeprefix("suite_") for path in HERE.glob("suite_*.py"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", default="", metavar="REGEX", help="only work that matches")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(names))
    arguments = parser.parse_args()
    for name in set(arguments.suites) - set(names):
        parser.error(f"there is no suite '{name}': choose from {', '.join(names)}")

    # Suites set up namespaces and daemons with the helpers of the system tests.
    sys.path.append(str(HERE.parent / "system"))
    os.environ.setdefault("BLOOMGATE_BUILD", str(BUILD))
    # Not /tmp, which may be in memory: a push has to reach a disk.
    tempfile.tempdir = "/var/tmp"
    failed = []
    for name in arguments.suites or names:
        start = time.monotonic()
        try:
            run_suite(name, arguments.rows)
        except Exception:
            traceback.print_exc()
            failed.append(name)
        print(f"\n{name}: {time.monotonic() - start:.0f} s", file=sys.stderr)
    # A missed target is a result. Only a suite that could not measure is an error.
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
