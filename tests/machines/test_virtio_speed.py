# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""A virtio guest that receives from a tap, as in most clouds. Speeds are printed, never judged."""

import json
import os
import select
import signal
import socket
import subprocess
import sys

import pytest

from lab import BUILD, ROOT, wait_for
from virtio_guest import HOST, REPORT_PORT, offloads

MTU_FRAME = 1514


def stop(machine):
    if machine.poll() is None:
        os.killpg(machine.pid, signal.SIGTERM)
        machine.wait()


def next_report(listener, host, machine):
    wait_for(lambda: select.select([listener], [], [], 1)[0] or machine.poll() is not None,
             "the guest", 900)
    assert machine.poll() is None, "the guest stopped early"
    with listener.accept()[0] as connection, connection.makefile() as lines:
        # A guest that gives up its offloads tells the hypervisor, but not its own ethtool.
        return {**json.loads(lines.readline()), "tap": offloads(host, "tap0")}


@pytest.mark.parametrize("kernel", ["", "debian13"], ids=["6.1", "6.12"])
def test_the_default_mode_keeps_the_offloads(lab, kernel):
    host = lab.host()
    host.ip("tuntap add tap0 mode tap vnet_hdr", f"addr add {HOST}/24 dev tap0", "link set tap0 up")
    host.spawn("iperf3", "--server", "--bind", HOST, stdout=subprocess.DEVNULL)
    listener = host.socket(socket.AF_INET, socket.SOCK_STREAM)
    listener.bind((HOST, REPORT_PORT))
    listener.listen()
    machine = subprocess.Popen(
        [ROOT / "scripts/vm-run.sh", "env", f"BLOOMGATE_BUILD={BUILD}", "BLOOMGATE_PATIENCE=120",
         "PYTHONPATH=tests/system", sys.executable, "-B", "tests/machines/virtio_guest.py"],
        cwd=ROOT, env={**os.environ, "VM_KERNEL": kernel, "VM_TAP": host.path},
        start_new_session=True)
    lab.cleanup.callback(stop, machine)

    detached, default, native = (next_report(listener, host, machine) for _ in range(3))
    print()
    for name, report in (("detached", detached), (f"default ({default['mode']})", default),
                         ("native", native)):
        print(f"virtio: {name:16} {report['speed'] / 1e6:6.0f} Mbit/s, "
              f"{report['segment']:6} bytes a segment")
    assert machine.wait() == 0

    assert detached["mode"] is None and native["mode"] == "native"
    assert "rx-gro-hw" in detached["offloads"] and "tcp-segmentation-offload" in detached["tap"]
    assert "tcp-segmentation-offload" not in native["tap"] and native["segment"] <= MTU_FRAME
    assert default["mode"]
    assert (default["offloads"], default["tap"]) == (detached["offloads"], detached["tap"])
    assert min(detached["segment"], default["segment"]) > 4 * MTU_FRAME
