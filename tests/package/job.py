# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The main job, and traffic to upgrade under, for an installed bloomgate."""

import contextlib
import sys
import threading
import zipfile

from hooks import tc_programs
from lab import wait_for

LISTED, BANNED, CLEAN = "192.0.2.7", "203.0.113.9", "192.0.2.8"


def run_main_job(pair, run, mode):
    """`run` runs a command in the installed system. A zipped download needs every library."""
    site = pair.lab.directory()
    with zipfile.ZipFile(site / "feed.zip", "w") as archive:
        archive.writestr("feed.txt", f"{LISTED}\nbad.example\n")
    pair.peer.spawn(sys.executable, "-m", "http.server", "-b", pair.GATEWAY, "-d", site, 80)
    wait_for(lambda: pair.peer.run("ss", "-Hltn").stdout, "the feed's server")
    run("bloomgate", "attach", "eth0", "--mode", mode)
    run("bloomgate", "push", "abuse", f"http://{pair.GATEWAY}/feed.zip", "--every", "1h")
    run("bloomgate", "refresh")
    run("bloomgate", "ban", BANNED, "--ttl", "1h")
    assert "\tdrop\tabuse\t" in run("bloomgate", "check", "www.bad.example").stdout
    assert_filters(pair)


def assert_filters(pair):
    assert pair.receives_from(CLEAN) and pair.reaches(CLEAN)
    assert not any(pair.receives_from(each) or pair.reaches(each) for each in (LISTED, BANNED))


def attached(pair):
    """Names the programs by their ids, and is empty when there are none."""
    link = pair.host.ip("link show eth0")
    return link.partition("prog/xdp")[2] + "".join(
        f" {number}" for side in ("ingress", "egress") for number in tc_programs(pair.host, side))


@contextlib.contextmanager
def replaced_without_a_gap(pair):
    """The block must replace the programs while no listed packet passes and no clean one drops."""
    receiver, done = pair.host.udp(pair.US), threading.Event()
    senders = [pair.peer.udp(address) for address in (LISTED, BANNED, CLEAN)]
    rounds, sources, before = [], [], attached(pair)

    def send():
        while not done.wait(0.005):
            rounds.append([sender.sendto(b"x", receiver.getsockname()) for sender in senders])
            sources.append(receiver.recvfrom(9)[1][0])

    thread = threading.Thread(target=send)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    assert rounds and sources == [CLEAN] * len(rounds)
    assert attached(pair) not in ("", before)
    assert_filters(pair)
