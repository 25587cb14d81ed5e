# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Where BLOOMGATE_MACHINE names the machine, a skip fails unless allowed_skips.txt has it."""

import os
from fnmatch import fnmatchcase
from pathlib import Path

LIST = Path(__file__).resolve().with_name("allowed_skips.txt")
CORPUS = LIST.parents[2] / "shared"


def allowed_patterns(machine):
    circumstances = {machine, "emulated" if "BLOOMGATE_EMULATED" in os.environ else "native"}
    if not CORPUS.is_dir():
        circumstances.add("no-corpus")
    for number, line in enumerate(LIST.read_text().splitlines(), 1):
        if line and not line.startswith("#"):
            fields = [field.strip() for field in line.split("|")]
            if len(fields) != 3 or not all(fields):
                raise ValueError(f"{LIST}:{number}: expected 'where | skip | why'")
            if circumstances.intersection(fields[0].split()):
                yield fields[1]


def complaint(skip):
    """None if the skip may pass."""
    machine = os.environ.get("BLOOMGATE_MACHINE")
    if machine and not any(fnmatchcase(skip, pattern) for pattern in allowed_patterns(machine)):
        return f"{LIST.name} does not allow this skip on {machine}: {skip}"
    return None
