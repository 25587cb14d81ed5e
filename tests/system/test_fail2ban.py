# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The shipped action, run by a real fail2ban with directories of its own."""

import shutil
import time

import pytest

from lab import BUILD, ROOT, wait_for

pytestmark = pytest.mark.skipif(not shutil.which("fail2ban-server"), reason="needs fail2ban")


def test_fail2ban_bans_unbans_and_flushes(net):
    directory, gate = net.lab.directory(), net.gate
    shutil.copytree(ROOT / "packaging/fail2ban", directory / "action.d")
    (directory / "fail2ban.conf").write_text(
        f"[Definition]\nloglevel = INFO\nlogtarget = {directory}/log\nsyslogsocket = auto\n"
        f"socket = {directory}/socket\npidfile = {directory}/pid\ndbfile = :memory:\n"
        "dbpurgeage = 1d\nallowipv6 = yes\n")
    (directory / "jail.conf").write_text(
        "[DEFAULT]\nenabled = true\nbackend = polling\nusedns = no\nignoreself = false\n"
        "filter =\nfailregex = login failed from <ADDR>\ndatepattern = {EPOCH}\nmaxretry = 2\n"
        f"findtime = 600\nlogpath = {directory}/%(__name__)s.log\naction = bloomgate\n"
        "[ssh]\nbantime = 1h\n[mail-auth]\nbantime = -1\n")
    for jail in ("ssh", "mail-auth"):
        (directory / f"{jail}.log").touch()
    environment = {**gate.environment, "PATH": f"{BUILD}:{gate.environment['PATH']}"}

    def client(*words):
        return net.host.run("fail2ban-client", "-c", directory, *words)

    def fail_logins(jail, address):
        with open(directory / f"{jail}.log", "a") as log:
            log.write(f"{int(time.time())} login failed from {address}\n" * 2)

    def bans():
        return {(ban["owner"], ban["key"]): ban["seconds_left"]
                for ban in gate.json("bans")["bans"]}

    gate("ban", "203.0.113.1")
    fail_logins("ssh", "192.0.2.7")
    fail_logins("mail-auth", "192.0.2.7")
    fail_logins("mail-auth", "2001:db8::7")
    net.host.spawn("fail2ban-server", "-c", directory, "-f", "start", env=environment)
    wait_for(lambda: len(bans()) == 4, "the bans")
    assert 3000 < bans()["fail2ban.ssh", "192.0.2.7"] <= 3600
    assert bans()["fail2ban.mail-auth", "2001:db8::7"] is None
    assert not net.receives_from("192.0.2.7") and not net.receives_from("2001:db8::7")

    client("set", "mail-auth", "unbanip", "192.0.2.7")
    assert ("fail2ban.mail-auth", "192.0.2.7") not in bans()
    assert not net.receives_from("192.0.2.7")

    client("stop")
    wait_for(lambda: list(bans()) == [("", "203.0.113.1")], "the flush")
    assert net.receives_from("192.0.2.7") and net.receives_from("2001:db8::7")
    assert "ERROR" not in (directory / "log").read_text()
