# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The guest of test_virtio_speed.py. It receives TCP in each state, and reports to the host."""

import contextlib
import json
import os
import socket
import subprocess
import sys

from lab import PATIENCE, Lab

HOST, GUEST, REPORT_PORT = "198.18.0.2", "198.18.0.1", 5202


def offloads(host, link):
    features, = json.loads(host.run("ethtool", "--json", "-k", link).stdout)
    return sorted(name for name, state in features.items() if name != "ifname" and state["active"])


def received(guest):
    """As the driver counts them, before the guest's own GRO."""
    link, = json.loads(guest.run("ip", "-j", "-s", "link", "show", "eth0").stdout)
    return link["stats64"]["rx"]["bytes"], link["stats64"]["rx"]["packets"]


def measure(guest, gate):
    before = received(guest)
    result = json.loads(guest.run("iperf3", "-c", HOST, "--reverse", "--time", 5, "--json").stdout)
    size, segments = (now - then for now, then in zip(received(guest), before))
    link = next(iter(gate.json("status")["interfaces"]), None)
    report = {"mode": link and link["mode"],
              "offloads": offloads(guest, "eth0"),
              "segment": size // segments,
              "speed": result["end"]["sum_received"]["bits_per_second"]}
    with guest.inside(), socket.create_connection((HOST, REPORT_PORT), PATIENCE) as connection:
        connection.sendall(json.dumps(report).encode() + b"\n")
        # The host closes once it has looked at its own end.
        connection.recv(1)


def main(lab):
    guest = lab.host()
    subprocess.run(["ip", "link", "set", "eth0", "netns", guest.name], check=True)
    guest.ip(f"addr add {GUEST}/24 dev eth0", "link set eth0 up")
    gate = lab.gate(guest).start()
    gate.push("abuse", ["192.0.2.7", "listed.test"])
    measure(guest, gate)
    gate("attach", "eth0")
    measure(guest, gate)
    gate("attach", "eth0", "--mode", "native")
    measure(guest, gate)


if __name__ == "__main__":
    if "BLOOMGATE_EMULATED" not in os.environ:
        sys.exit("this takes over eth0, so it runs only under scripts/vm-run.sh")
    with contextlib.closing(Lab()) as made:
        main(made)
