# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Fleets: three NATS servers and 20 daemons, all on this machine, over TLS."""

import http.client
import socket
import statistics
import time
from contextlib import closing

from address_lists import AddressList
from cluster import Cluster, Fleet, is_healthy
from harness import Row, need, need_root
from lab import Lab, wait_for
from suite_commands import run, run_on

HOSTS = 20
BANS = 30


class Asker(http.client.HTTPConnection):
    """Asks a daemon for the kernel's verdict, on a connection that stays open."""

    def __init__(self, gate):
        super().__init__("bloomgate")
        self.path = str(gate.socket_path)

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.connect(self.path)

    def drops(self, key):
        self.request("POST", "/v1/check", key, {"Accept": "text/plain"})
        return b"\tdrop\t" in self.getresponse().read()


def seconds_until_all_drop(askers, key, publish, pause):
    """From the start of the command. Asking the hosts in turn can only add time."""
    assert not any(asker.drops(key) for asker in askers)
    start = time.perf_counter()
    publish()
    for asker in askers:
        while not asker.drops(key):
            assert time.perf_counter() - start < 120, f"{asker.path} never dropped {key}"
            time.sleep(pause)
    return time.perf_counter() - start


def traffic(gate):
    """Bytes received and sent on the host's link, with every header."""
    with gate.host.inside(), open("/proc/thread-self/net/dev") as devices:
        fields = next(line for line in devices if "eth0:" in line).split()
    return int(fields[1]), int(fields[9])


def measured(fleet, action):
    """The action's result, and the median of the bytes that a follower received meanwhile."""
    before = [traffic(gate)[0] for gate in fleet.gates[1:]]
    result = action()
    return result, statistics.median(traffic(gate)[0] - received
                                     for gate, received in zip(fleet.gates[1:], before))


def ban_rows(fleet, askers):
    def ban(key):
        time.sleep(0.2)
        return measured(fleet, lambda: 1000 * seconds_until_all_drop(
            askers, key, lambda: run(fleet.gates[0], "ban", key, "--ttl", "1h", "--fleet"), 0.001))

    times, sizes = zip(*(ban(f"192.0.2.{n}") for n in range(BANS)))
    yield Row(f"A ban, until {HOSTS} hosts enforce it, median of {BANS}",
              statistics.median(times), "ms", limit=100)
    yield Row(f"A ban, until {HOSTS} hosts enforce it, worst of {BANS}", max(times), "ms")
    yield Row("A ban, received by each host", statistics.median(sizes), "B")


def idle_rows(fleet):
    start, before = time.monotonic(), sum(sum(traffic(gate)) for gate in fleet.gates)
    time.sleep(10)
    spent = sum(sum(traffic(gate)) for gate in fleet.gates) - before
    yield Row("Idle, sent and received by each host",
              spent / HOSTS / (time.monotonic() - start), "B/s")


def bulk_rows(fleet, askers, work, path, *command):
    last = path.read_text().split()[-1]
    seconds, size = measured(fleet, lambda: seconds_until_all_drop(
        askers, last, lambda: run_on(fleet.gates[0], path, *command, "--fleet"), 0.01))
    yield Row(f"{work}, until {HOSTS} hosts enforce them", seconds, "s")
    yield Row(f"{work}, received by each host", size / 1e6, "MB")
    if command[0] == "push":
        run(fleet.gates[0], "remove", command[1], "--fleet")
    fleet.converge()


def rows(bench):
    need_root()
    need("nats-server", "openssl")
    with closing(Lab()) as lab:
        fleet = Fleet(lab, Cluster(lab), "edge")
        fleet.publisher("hub", "-i", "eth0", heartbeat=None)
        for n in range(1, HOSTS):
            fleet.follower(f"edge{n}", "-i", "eth0", heartbeat=None)
        wait_for(lambda: all(map(is_healthy, fleet.gates)), "every host to connect")
        askers = [lab.cleanup.enter_context(closing(Asker(gate))) for gate in fleet.gates]
        if bench.wants("A ban"):
            yield from ban_rows(fleet, askers)
        if bench.wants("Idle"):
            time.sleep(1)
            yield from idle_rows(fleet)
        for work, count, command in (("1M listed addresses", 1_000_000, ("push", "list")),
                                     ("100k banned addresses", 100_000, ("ban",))):
            if bench.wants(work):
                path = AddressList("singles", 4, count).file(bench.scratch)
                yield from bulk_rows(fleet, askers, work, path, *command)
