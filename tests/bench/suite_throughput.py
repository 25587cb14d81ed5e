# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What an attached host loses: TCP through a veth pair, for each second of CPU at both ends."""

import json
import os
import re
import statistics
import subprocess
from contextlib import closing
from pathlib import Path

from address_lists import AddressList
from harness import Row, need, need_root, program
from lab import Lab, Pair, wait_for

ROUNDS = 3
KEPT_SHARE = 0.97
SERVER = Pair.GATEWAY
# All hosts run at once on one core, so that they meet the same noise.
ONE_CORE = ("taskset", "-c", max(os.sched_getaffinity(0)))
IPERF = ("iperf3", "--client", SERVER, "--json", "--time", 2)
WRK = ("wrk", "-t1", "-c16", "-d2s", "-H", "Host: www.shop.example",
       f"http://{SERVER}/catalog/item?id=1")


def gigabits(output):
    return json.loads(output)["end"]["sum_received"]["bytes"] * 8 / 1e9


def requests(output):
    assert "Non-2xx" not in output and "Socket errors" not in output, output
    return int(re.search(r"(\d+) requests in", output)[1])


WORKS = (
    ("TCP upload", "Gbit/s", IPERF, gigabits),
    ("TCP download", "Gbit/s", (*IPERF, "--reverse"), gigabits),
    ("HTTP requests", "a second", WRK, requests),
    ("HTTP connections", "a second", (*WRK, "-H", "Connection: close"), requests),
)


class Client:
    """A host that filters with these lists, or a bare one. Its peer runs the servers."""

    def __init__(self, lab, lists):
        pair = Pair(lab)
        self.host = pair.host
        if lists:
            pair.gate.start()
        for index, path in enumerate(lists):
            pair.gate("push", f"list{index}", path)
        self.servers = [pair.peer.spawn(*ONE_CORE, *command, stdout=subprocess.DEVNULL)
                        for command in ((program("bench_web"), SERVER), ("iperf3", "--server"))]
        wait_for(lambda: len(pair.peer.run("ss", "-Hltn").stdout.splitlines()) == 2, "the servers")

    def server_seconds(self):
        return sum(int(path.read_text().split()[0]) for server in self.servers
                   for path in Path(f"/proc/{server.pid}/task").glob("*/schedstat")) / 1e9

    def start(self, command):
        self.seconds_before = self.server_seconds()
        self.process = self.host.spawn(*ONE_CORE, *command, stdout=subprocess.PIPE, text=True)

    def rate(self, amount_in):
        with self.process.stdout as output:
            amount = amount_in(output.read())
        usage = os.wait4(self.process.pid, 0)[2]
        self.process.returncode = 0
        return amount / (usage.ru_utime + usage.ru_stime
                         + self.server_seconds() - self.seconds_before)


def race(clients, command, amount_in):
    for client in clients:
        client.start(command)
    return [client.rate(amount_in) for client in clients]


def rows(bench):
    need_root()
    need("iperf3", "wrk")
    addresses = AddressList("mixed", 4, 1_000_000).file(bench.scratch)
    names = bench.scratch / "names"
    names.write_text("".join(f"ads{n}.example\ncdn{n}.example/pixel\n" for n in range(100_000)))
    with closing(Lab()) as lab:
        clients = [Client(lab, lists) for lists in ([], [addresses], [addresses, names])]
        for work, unit, command, amount_in in WORKS:
            if not bench.wants(work):
                continue
            rounds = [race(clients, command, amount_in) for _ in range(ROUNDS)]
            bare, *rates = map(statistics.mean, zip(*rounds))
            for rules, rate in zip(("address rules", "address and name rules"), rates):
                yield Row(f"{work}, {rules}", rate, unit, {"bare": bare}, KEPT_SHARE,
                          higher_is_better=True)
