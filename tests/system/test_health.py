# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A command that has no effect says so, and a monitor gets an exit status."""

import json

import pytest


def warnings_of(result):
    warnings = json.loads(result.stdout).get("warnings", [])
    assert result.stderr == "".join(f"bloomgate: warning: {each}\n" for each in warnings)
    return " ".join(warnings)


def push_and_ban(gate, *options):
    return gate.push("abuse", ["192.0.2.7"], *options), gate("ban", "192.0.2.9", *options)


@pytest.mark.parametrize("waiting", [False, True])
def test_rules_with_no_interface(gate, waiting):
    if waiting:
        gate("attach", "ppp*")
    for result in push_and_ban(gate):
        assert "no interface is being filtered" in result.stderr
    for result in *push_and_ban(gate, "--json"), gate("resume", "--json"):
        assert "no interface is being filtered" in warnings_of(result)
    assert not warnings_of(gate.push("abuse", ["192.0.2.8"], "--dry-run", "--json"))
    assert not warnings_of(gate("unban", "192.0.2.9", "--json"))


def test_a_refresh_with_no_interface(gate):
    source = gate.directory / "mine.txt"
    source.write_text("192.0.2.7\n")
    gate.configure("[list mine]\nsource = mine.txt\n")
    gate.reload()
    gate("refresh")
    source.write_text("192.0.2.7\n192.0.2.8\n")
    assert "no interface" in warnings_of(gate("refresh", "--json"))


def test_rules_during_a_pause(net):
    gate = net.gate
    gate("pause", "1h")
    for result in push_and_ban(gate, "--json"):
        assert warnings_of(result).startswith("paused")
    assert not warnings_of(gate("resume", "--json"))
    assert not any(map(warnings_of, push_and_ban(gate, "--json")))


def test_status_as_a_check(net):
    gate = net.gate
    assert gate("status", "--check").stdout.startswith("version 0")
    gate("pause", "1h")
    assert "attention: paused" in gate("status").stdout
    assert "attention: paused" in gate("status", "--check", status=1).stdout
    assert gate.json("status", "--check", status=1)["attention"]
    gate.stop()
    assert "not running" in gate.json("status", "--check", status=2)["error"]
