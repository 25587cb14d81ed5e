# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Prints the verifier's instruction counts from job.sh's logs, with a column for each machine."""

import re
import sys
from pathlib import Path


def columns(logs):
    for log in logs:
        text = log.read_text(errors="replace")
        if counts := re.findall(r"^verifier: (\S+) (\d+)$", text, re.M):
            yield {"Machine": log.stem,
                   "clang": re.search(r"^compiler: \D*(\d+)", text, re.M)[1],
                   "Kernel": re.search(r"^kernel: (\d+\.\d+)", text, re.M)[1],
                   **{f"`{program}`": f"{int(count):,}" for program, count in counts}}


def main(reports):
    table = list(columns(sorted(Path(reports).glob("*.log"))))
    if not table:
        sys.exit(f"{reports}: no log has the verifier's counts")
    rows = [[title, *(column.get(title, "-") for column in table)]
            for title in dict.fromkeys(title for column in table for title in column)]
    rows.insert(1, ["---"] + ["---:"] * len(table))
    for row in rows:
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
