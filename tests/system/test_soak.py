# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""After many changes, the daemon holds no more than it did after a few."""

import http.client
import json
import os
import random
import socket
import subprocess

from flood import Flood, addresses
from lab import wait_for

# `make test-soak` makes it 10,000.
CHANGES = int(os.environ.get("BLOOMGATE_SOAK", 400))


def call(gate, method, path, body=""):
    connection = http.client.HTTPConnection("bloomgate")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(str(gate.socket_path))
    connection.request(method, path, body)
    reply = connection.getresponse()
    text = reply.read()
    connection.close()
    assert reply.status == 200, text


def change(gate, rng, serial):
    key = f"10.{serial >> 16}.{serial >> 8 & 255}.{serial & 255}"
    kind = serial % 10
    if kind < 4:
        rules = [key] + addresses(rng.choice([5, 500])) + [f"n{serial}.example"] * (kind == 0)
        direction = "from" if serial % 100 == 1 else "both"
        call(gate, "PUT", f"/v1/lists/list{kind}?force=1&direction={direction}", "\n".join(rules))
    elif kind == 4:
        call(gate, "POST", "/v1/rollback")
    elif kind == 5:
        call(gate, "DELETE", "/v1/lists/list1")
    elif kind == 6:
        call(gate, "POST", "/v1/ban?ttl=100ms", key)
    elif kind == 7:
        call(gate, "POST", "/v1/allow?owner=soak", f"{key}\nn{serial}.example")
    elif kind == 8:
        call(gate, "POST", "/v1/unallow?owner=soak&all=1")
    else:
        mode = ["tc", "native", "tc", "generic"][serial // 50 % 4]
        call(gate, "PUT", f"/v1/interfaces/spare0?mode={mode}")
        for path in ("/metrics", "/v1/lists/list0", "/v1/diff", "/v1/why?key=n0.example"):
            call(gate, "GET", path)


def bpf_objects(gate):
    """Programs that share this daemon's control map, and all their maps."""
    def listed(kind):
        return json.loads(subprocess.run(["/usr/sbin/bpftool", "-j", kind, "show"],
                                         capture_output=True, check=False).stdout)

    held = set()
    for name in os.listdir(f"/proc/{gate.process.pid}/fdinfo"):
        try:
            with open(f"/proc/{gate.process.pid}/fdinfo/{name}") as info:
                held |= {int(line.split()[1]) for line in info if line.startswith("map_id:")}
        except FileNotFoundError:
            pass
    programs = [each for each in listed("prog") if held & set(each.get("map_ids", ()))]
    return len(programs) + len(held.union(*(each["map_ids"] for each in programs)))


def usage(gate):
    gate("attach", "spare0", "--mode", "tc")
    wait_for(lambda: gate.json("status")["bans"]["bans"] == 0)
    with open(f"/proc/{gate.process.pid}/status") as status:
        fields = dict(line.split(":") for line in status)
    files = [path for path in gate.directory.rglob("*") if path.is_file()]
    return {
        "memory": int(fields["RssAnon"].split()[0]) << 10,
        "descriptors": len(os.listdir(f"/proc/{gate.process.pid}/fd")),
        "bpf": bpf_objects(gate),
        "files": len(files),
        # SQLite's log fills up to its limit of 4 MiB, and is then reused.
        "disk": sum(path.stat().st_size for path in files if not path.name.endswith("-wal")),
        "log": max(4 << 20, (gate.directory / "catalog.db-wal").stat().st_size),
    }


def test_resources_stay_flat(pair):
    gate, rng = pair.gate.start("-i", "eth0", "--mode", "native"), random.Random(5)
    pair.host.ip("link add spare0 type veth peer name spare1")
    gate.push("abuse", ["192.0.2.7"])
    warm = CHANGES // 100 * 10 + 100
    with Flood(pair, ["192.0.2.7"]):
        for serial in range(warm):
            change(gate, rng, serial)
        before = usage(gate)
        for serial in range(warm, warm + CHANGES):
            change(gate, rng, serial)
    slack = {"memory": 4 << 20, "descriptors": 2, "bpf": 2, "files": 2, "disk": 128 << 10,
             "log": 256 << 10}
    print(before, usage(gate))
    wait_for(lambda: all(now <= before[key] + slack[key] for key, now in usage(gate).items()),
             "usage to settle")
    gate("verify")
