# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Runs the examples in a page of the docs."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def code_blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def check_transcript(block, directory, environment):
    """Runs the "$ " lines in one shell. The other lines are its output, spacing aside."""
    commands, expected = [], []
    for line in block.splitlines():
        if line.startswith(("$ ", "> ")):
            commands.append(line[2:])
        else:
            expected.append(line.split())
    shell = subprocess.run(["bash", "-c", "\n".join(commands)], cwd=directory, env=environment,
                           stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=60)
    assert [line.split() for line in shell.stdout.splitlines()] == expected, shell.stdout
