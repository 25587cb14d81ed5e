# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Runs CMocka programs, and fails if any of them fails or skips a test that it may not."""

import re
import subprocess
import sys
from pathlib import Path

import skips


def complaints_about(program):
    skipped = set()
    with subprocess.Popen([program], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          errors="replace") as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            skipped.update(re.findall(r"\[  SKIPPED \] (\S+)$", line))
    if process.returncode:
        yield f"{program} ended with status {process.returncode}"
    for test in sorted(skipped):
        if complaint := skips.complaint(f"{Path(program).name}: {test}"):
            yield complaint


if __name__ == "__main__":
    sys.exit("\n".join(each for program in sys.argv[1:] for each in complaints_about(program)) or 0)
