# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""`doctor`, with and without a daemon. These also run on the other kernels."""

import errno
import shutil

import pytest

from hooks import EMULATED, load_modules, remove_tc_programs, tc_programs
from lab import BUILD


def findings(gate, level, status=0):
    result = gate.json("doctor", status=status)
    assert result["ok"] == (status == 0)
    return [f"{each['subject']}: {each['text']}" for each in result["findings"]
            if each["level"] == level]


def test_before_any_daemon_it_changes_nothing(pair):
    text = pair.gate("doctor").stdout
    assert "kernel: it runs the programs for addresses and names" in text
    assert "eth0: not attached; 'bloomgate attach' would take tc mode (under XDP, veth" in text
    assert not list(pair.gate.directory.iterdir()) and not tc_programs(pair.host, "egress", "lo")


def test_a_healthy_host_with_the_daemon_up_and_down(net):
    net.gate.push("abuse", ["192.0.2.7"])
    for _ in range(2):
        assert any(each.startswith("eth0: filtered by ") for each in findings(net.gate, "ok"))
        net.gate.kill()
    remove_tc_programs(net.host)
    assert findings(net.gate, "problem", 1) == ["eth0: it is to be filtered, and is not"]


def test_a_link_that_is_asked_for_and_missing(gate):
    gate("attach", "ens3")
    gate("attach", "ppp*")
    for _ in range(2):
        problem, = findings(gate, "problem", 1)
        assert "ens3" in problem and "no such link" in problem
        gate.kill()


def test_a_pause_and_a_bad_configuration_are_problems(net):
    net.gate("pause", "1m")
    assert "paused" in net.gate("doctor", status=1).stdout
    net.gate.kill()
    net.gate.configure("[daemon]\nhistroy = 5\n")
    problem, = findings(net.gate, "problem", 1)
    assert "bloomgate.conf:2" in problem


def test_a_tunnel_over_an_attached_link_is_pointed_out(net):
    load_modules(net.host, "tun")
    net.host.ip("tuntap add tun0 mode tun", "link set tun0 up")
    assert any(each.startswith("tun0: it is a tunnel") for each in findings(net.gate, "note"))


@pytest.mark.skipif(EMULATED, reason="too slow under emulation")
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_kernel_without_bpf_is_told_what_it_lacks(pair):
    without_bpf = ("strace", "-f", "-qq", "-o", "/dev/null", "-e", "trace=bpf", "-e",
                   f"inject=bpf:error={errno.ENOSYS}")
    doctor = pair.host.run(*without_bpf, *pair.gate.argv("doctor"), env=pair.gate.environment,
                           check=False)
    assert doctor.returncode == 1 and "it lacks the bpf system call" in doctor.stdout
    daemon = pair.host.run(*without_bpf, BUILD / "bloomgated", env=pair.gate.environment,
                           check=False)
    assert daemon.returncode == 2 and "lacks the bpf system call" in daemon.stderr
