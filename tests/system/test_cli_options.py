# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""How the CLI reads its options."""

import re

from test_packaging import commands


def test_rollback_takes_its_version_as_an_option(gate):
    gate.push("abuse", ["192.0.2.1"])
    for line in ("rollback --version 1", "rollback --version=1", "--version 1 rollback",
                 "rollback --v 1", "rollback --list abuse --vers 1"):
        gate.push("abuse", ["192.0.2.2"])
        gate(*line.split())
        assert gate.verdicts("192.0.2.1", "192.0.2.2") == ["drop", "pass"], line
    version = gate.version()
    assert "either" in gate("rollback", "2", "--version", "4", status=2).stderr
    assert gate.version() == version


def test_only_the_bare_program_prints_its_version(lab):
    gate = lab.gate(lab.host())
    for line in ("--version", "-V", "--vers", "--version --json"):
        assert re.fullmatch(r"bloomgate [\d.]+\n", gate(*line.split()).stdout)
    lines = ["rollback --version", "rollback -V", "rollback -V 1", "-V rollback", "rollback -V1",
             "--version rollback", "--version 1", "--version=1", "--check --version"]
    lines += [f"{command} --version 1" for command in commands() if command != "rollback"]
    for line in lines:
        result = gate(*line.split(), status=2)
        assert not result.stdout and re.search("version|-V", result.stderr), line
