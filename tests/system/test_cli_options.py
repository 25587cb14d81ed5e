# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""How the CLI reads its options."""

import re

from lab import ROOT
from test_packaging import commands, options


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


def test_push_offers_every_row_of_the_option_tables():
    offered = options("bloomgate", "push")
    for file in "list.c", "source.c":
        text = (ROOT / "user/model" / file).read_text()
        table = text.split("option_table[] = {")[1].split("};")[0]
        rows = re.findall(r"OPTION\((\w+), (\w+)\)", table)
        assert len(rows) >= 4
        for name, kind in rows:
            name = name.replace("_", "-")
            assert f"--{name}" in offered and (f"--no-{name}" in offered) == (kind == "SWITCH")


def test_lists_shows_the_options_that_are_not_at_their_default(gate):
    def shown(*arguments):
        gate.push("abuse", ["192.0.2.1"], *arguments)
        return re.split("  +", gate("lists").stdout.splitlines()[1])[-1]

    assert shown("--action", "flag") == "-"
    assert shown("--as-is", "--direction", "to", "--silent") == "to silent as-is"
    assert shown("--no-silent") == "to as-is"
    assert shown("--no-as-is", "--direction=both") == "-"
    assert "has no option --silent" in gate("ban", "192.0.2.1", "--silent", status=2).stderr


def test_rollback_and_remove_give_the_warnings_that_push_gives(gate):
    gate.push("other", ["192.0.2.9"])
    gate.push("abuse", ["192.0.2.1"])
    warnings = gate.json("push", "abuse", "-", input="192.0.2.2")["warnings"]
    assert gate.json("rollback")["warnings"] == warnings
    assert f"warning: {warnings[0]}" in gate("remove", "abuse").stderr
