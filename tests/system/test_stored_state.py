# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""State that a release wrote must open, whole, in every later one.

Each archive under fixtures/state holds what write_state() left. Never change one. When a stored
format changes, add another: BLOOMGATE_WRITE_STATE=tests/fixtures/state/RELEASE.tar.gz pytest ...
"""

import os
import tarfile

import pytest

from lab import ROOT

ARCHIVES = sorted((ROOT / "tests/fixtures/state").glob("*.tar.gz"))
KINDS = ["bloom", "blocked", "counting", "scalable", "cuckoo"]
RULES = ["192.0.2.7", "198.51.100.0/24", "203.0.113.5-203.0.113.9", "2001:db8::7",
         "2001:db8:1::/48", "ads.example", "http://shop.example/phish"]


def write_state(gate):
    gate.push("abuse", ["192.0.2.1"])
    gate.push("abuse", RULES)
    gate.push("filters", ["||tracker.example^", "@@||ok.tracker.example^"], "--silent")
    gate.push("country", ["10.0.0.0/8"], "--direction", "from", "--as-is", "--action", "flag")
    gate.push("friends", ["198.51.100.9"], "--action", "allow")
    gate("attach", "ppp*", "--mode", "tc")
    gate("ban", "192.0.2.20", "2001:db8:2::/48", "banned.example", "--owner", "sshd")
    gate("ban", "192.0.2.21", "--ttl", "30000d")
    gate("allow", "198.51.100.10")
    for kind in KINDS:
        gate("set", "new", kind, "--kind", kind, "--keys", "100")
        gate("set", "add", kind, "early")
        gate("set", "snapshot", kind)
        gate("set", "add", kind, "late")
    gate("set", "new", "rough", "--approximate", "--keys", "100")
    gate("set", "add", "rough", "secret")


def check_state(net):
    gate = net.gate
    assert gate("show", "abuse").stdout.split() == RULES
    assert [(each["name"], each["action"], each["direction"], each["silent"], each["as_is"])
            for each in gate.json("lists")["lists"]] == [
        ("abuse", "drop", "both", False, False), ("country", "flag", "from", False, True),
        ("filters", "drop", "both", True, False), ("friends", "allow", "both", False, False)]
    assert gate.verdicts("a.tracker.example", "ok.tracker.example", "banned.example", "10.1.1.1",
                         "shop.example/phish/x") == ["drop", "pass", "drop", "flag", "drop"]
    for address in ("192.0.2.7", "192.0.2.20", "192.0.2.21", "2001:db8:2::1", "198.51.100.8"):
        assert not net.receives_from(address)
    assert net.receives_from("198.51.100.9") and net.receives_from("198.51.100.10")
    assert gate("bans", "--owner", "sshd").stdout.count("\tban\tforever\tsshd\n") == 3
    assert [each["name"] for each in gate.json("status")["interfaces"]] == ["eth0", "ppp*"]
    assert gate("set", "check", "rough", "secret").stdout == "secret\tmaybe\n"
    for kind in KINDS:
        assert gate("set", "check", kind, "early", "late").stdout == "early\tyes\nlate\tyes\n"
        gate("set", "rollback", kind)
        assert gate("set", "check", kind, "early", "late").stdout == "early\tyes\nlate\tno\n"
    gate("verify")
    gate("rollback", "1")
    assert gate.verdicts("192.0.2.1", "192.0.2.7") == ["drop", "pass"]


def test_state_written_now_opens_after_a_crash(net):
    write_state(net.gate)
    net.gate.kill()
    if path := os.environ.get("BLOOMGATE_WRITE_STATE"):
        with tarfile.open(path, "x:gz") as archive:
            archive.add(net.gate.directory, ".")
    net.gate.start()
    check_state(net)


@pytest.mark.parametrize("path", ARCHIVES, ids=lambda path: path.name)
def test_state_of_a_release_opens(pair, path):
    with tarfile.open(path) as archive:
        archive.extractall(pair.gate.directory)
    pair.gate.start()
    check_state(pair)
