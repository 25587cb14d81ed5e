# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Prints the verifier's instruction counts from the logs of job.sh, with a row for each machine."""

import re
import sys
from pathlib import Path


def rows(logs):
    for log in logs:
        text = log.read_text(errors="replace")
        counts = {}
        for program, count in re.findall(r"^verifier: (.+) (\d+)$", text, re.M):
            counts[program] = max(int(count), counts.get(program, 0))
        if counts:
            yield {"Machine": log.stem,
                   "Compiler": "clang " + re.search(r"^compiler: \D*(\d+)", text, re.M)[1],
                   "Kernel": re.search(r"^kernel: (.+)", text, re.M)[1],
                   **{program: f"{count:,}" for program, count in counts.items()}}


def main(reports):
    table = list(rows(sorted(Path(reports).glob("*.log"))))
    if not table:
        sys.exit(f"{reports}: no log has the verifier's counts")
    columns = list(dict.fromkeys(column for row in table for column in row))
    for cells in (columns, ["---"] * len(columns),
                  *([row.get(column, "-") for column in columns] for row in table)):
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
