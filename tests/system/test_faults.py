# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Crashes, full disks and damaged files, under traffic."""

import contextlib
import ctypes
import json
import mmap
import os
import random
import resource
import signal
import sqlite3
import subprocess
import threading
import time

import pytest

from flood import Flood, addresses
from lab import BUILD, Pair, wait_for

KILLS = int(os.environ.get("BLOOMGATE_KILLS", 200))
ALWAYS = ["192.0.2.7"]


@pytest.fixture
def flooded(net):
    net.gate.push("abuse", ALWAYS)
    with Flood(net, ALWAYS):
        yield net.gate


def failed_start(gate):
    result = gate.host.run(BUILD / "bloomgated", env=gate.environment, check=False)
    assert result.returncode == 2
    return result.stderr


def segment_of(gate, name):
    digest = next(each for each in gate.json("lists")["lists"] if each["name"] == name)["digest"]
    return gate.directory / "segments" / digest


class Workload:
    """Makes changes until one fails, and knows every state that a restart may find."""

    def __init__(self, gate, rng):
        self.gate, self.rng, self.serial = gate, rng, 0
        self.history = [0]
        self.maybe_list, self.banned, self.members = None, [], []
        gate.push("changing", self.rules(0))
        gate("set", "new", "seen", "--keys", "100")

    @staticmethod
    def rules(serial):
        return [f"10.{serial >> 8}.{serial & 255}.1"] + addresses(130000 if serial % 7 == 1 else 9)

    def step(self):
        self.serial += 1
        gate, key = self.gate, f"10.{self.serial >> 8}.{self.serial & 255}.2"
        kind = self.rng.choice(["push", "push", "rollback", "ban", "set"])
        if kind == "ban":
            done = not gate("ban", key, status=None).returncode
            self.banned += [key] * done
        elif kind == "set":
            done = not gate("set", "add", "seen", key, status=None).returncode
            self.members += [key] * done
            done = done and not gate("set", "rebuild", "seen", status=None).returncode
        else:
            undo = kind == "rollback" and len(self.history) > 1
            self.maybe_list = self.history[-2] if undo else self.serial
            done = not (gate("rollback", status=None) if undo else gate.push(
                "changing", self.rules(self.serial), "--force", status=None)).returncode
            if done:
                self.history.append(self.maybe_list)
                self.maybe_list = None
        return done

    def run(self, stopping):
        while not stopping.is_set() and self.step():
            pass

    def check(self):
        first = self.gate("show", "changing").stdout.split("\n", 1)[0]
        serial = int(first.split(".")[1]) << 8 | int(first.split(".")[2])
        assert serial in (self.history[-1], self.maybe_list)
        if serial != self.history[-1]:
            self.history.append(serial)
        self.maybe_list = None
        assert set(self.gate.verdicts(first, *self.banned)) == {"drop"}
        if self.members:
            assert "\tno" not in self.gate("set", "check", "seen", *self.members).stdout
        self.gate("verify")


def test_killing_the_daemon_at_random_moments(pair):
    gate, rng = pair.gate.start("-i", "eth0", "--mode", "native"), random.Random(8)
    gate.push("abuse", ALWAYS)
    gate("ban", "192.0.2.9")
    workload = Workload(gate, random.Random(9))
    with Flood(pair, ALWAYS + ["192.0.2.9"]):
        for _ in range(KILLS):
            stopping = threading.Event()
            worker = threading.Thread(target=workload.run, args=(stopping,))
            worker.start()
            time.sleep(rng.uniform(0, 0.1))
            stopping.set()
            gate.kill()
            gate.start("--metrics", "off")
            worker.join()
            workload.check()


def test_a_full_disk(pair):
    gate = pair.gate
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m,mode=755", "full", gate.directory],
                   check=True)
    pair.lab.cleanup.callback(subprocess.run, ["umount", "-l", gate.directory], check=False)
    gate.start().push("abuse", ALWAYS)
    ballast = gate.directory / "ballast"
    with Flood(pair, ALWAYS):
        # With no room the segment fails, and with a little the catalog does.
        for room in (0, 4096):
            subprocess.run(["dd", "if=/dev/zero", f"of={ballast}", "bs=4k"], capture_output=True)
            os.truncate(ballast, ballast.stat().st_size - room)
            assert "No space left" in gate.push("abuse", ["192.0.2.8"], status=2).stderr
        assert "No space left" in gate("ban", *addresses(999), status=2).stderr
        gate.kill()
        gate.start()
        assert gate.version() == 1 and gate.verdicts("100.64.0.1") == ["pass"]
        gate("verify")
        ballast.unlink()
        gate.push("other", ["192.0.2.8"])
    subprocess.run(["dd", "if=/dev/zero", f"of={ballast}", "bs=4k"], capture_output=True)
    gate("detach", "eth0")
    assert "will not remember" in gate.log() and pair.receives_from("192.0.2.8")


def push_with_limit(gate, limit, value, rules):
    """Returns the error, having checked that the version is the old one or the new one."""
    pid, before = gate.process.pid, gate.version()
    usual = resource.prlimit(pid, limit)
    resource.prlimit(pid, limit, (value, usual[1]))
    result = gate.push("big", rules, "--force", "--json", status=None)
    resource.prlimit(pid, limit, usual)
    error = json.loads(result.stdout).get("error")
    assert gate.version() == before + (not error or "the change is stored" in error)
    return error


def test_failed_allocations(flooded):
    rules, errors = addresses(400000), []
    for megabytes in range(1, 80, 3):
        with open(f"/proc/{flooded.process.pid}/statm") as statm:
            size = int(statm.read().split()[0]) * 4096
        errors.append(push_with_limit(flooded, resource.RLIMIT_AS, size + (megabytes << 20), rules))
        if not errors[-1]:
            break
    assert len(errors) > 1 and not errors[-1]
    assert all("memory" in error or "thread" in error for error in errors[:-1]), errors
    flooded("verify")


def test_failed_map_creation(flooded):
    rules, errors = addresses(260000), []
    in_use = len(os.listdir(f"/proc/{flooded.process.pid}/fd"))
    for spare in range(2, 99):
        errors.append(push_with_limit(flooded, resource.RLIMIT_NOFILE, in_use + spare, rules))
        if not errors[-1] or "the change is stored" in errors[-1]:
            break
    assert any("BPF" in error for error in errors[:-1])
    assert all("Too many open files" in error for error in errors[:-1]), errors
    wait_for(lambda: not flooded("verify", status=None).returncode)


def flip_a_byte(path):
    with open(path, "r+b") as file:
        file.seek(path.stat().st_size // 2)
        byte = file.read(1)
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte[0] ^ 1]))


@pytest.mark.parametrize("damage", [flip_a_byte, os.unlink, lambda path: os.truncate(path, 0)],
                         ids=["flipped", "missing", "cut"])
def test_a_damaged_segment(flooded, damage):
    gate = flooded
    damage(segment_of(gate, "abuse"))
    for _ in range(2):
        assert gate.verdicts(*ALWAYS) == ["drop"]
        assert "list 'abuse' must be pushed again" in gate("verify", status=2).stderr
        assert "list 'abuse'" in gate.push("other", ["192.0.2.8"], status=2).stderr
        assert "list 'abuse' are damaged" in gate("status").stdout
        gate.kill()
        gate.start()
    gate.push("abuse", ALWAYS)
    gate("verify")
    assert gate.json("status")["attention"] == []


def test_after_a_reboot_a_damaged_list_falls_back_on_its_last_good_rules(net):
    net.gate.push("abuse", ["192.0.2.7"])
    net.gate.push("abuse", ["192.0.2.7", "192.0.2.8"])
    net.gate.push("other", ["192.0.2.9"])
    flip_a_byte(segment_of(net.gate, "abuse"))
    net.gate.kill()
    rebooted = Pair(net.lab)
    rebooted.gate.environment = net.gate.environment
    assert "falls back on its rules of version 1" in rebooted.gate.start().log()
    assert not rebooted.receives_from("192.0.2.7") and not rebooted.receives_from("192.0.2.9")


@pytest.mark.parametrize("damage", [
    lambda path: path.write_bytes(b"junk" * 999), os.unlink, lambda path: os.truncate(path, 0),
    lambda path: os.truncate(path, 8192)], ids=["junk", "missing", "empty", "cut"])
def test_a_damaged_catalog_leaves_the_kernel_untouched(flooded, damage):
    flooded.stop()
    catalog = flooded.directory / "catalog.db"
    backup = catalog.read_bytes()
    damage(catalog)
    for _ in range(2):
        message = failed_start(flooded)
        assert str(catalog) in message and "untouched" in message
        assert "from a backup" in message
    catalog.write_bytes(backup)
    flooded.start()("verify")


def set_a_later_format(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")


def put_a_directory_there(path):
    path.unlink()
    path.mkdir()


@pytest.mark.parametrize("trouble, cause", [(set_a_later_format, "needs a later bloomgate"),
                                            (put_a_directory_there, "Is a directory")])
def test_only_damage_is_called_damage(gate, trouble, cause):
    gate.push("abuse", ALWAYS)
    gate.stop()
    trouble(gate.directory / "catalog.db")
    message = failed_start(gate)
    assert cause in message and "damaged" not in message and "start empty" not in message


def test_verify_finds_an_altered_image_and_a_restart_mends_it(flooded):
    gate = flooded
    size = gate.json("status")["image_bytes"]
    for name in os.listdir(f"/proc/{gate.process.pid}/fdinfo"):
        with open(f"/proc/{gate.process.pid}/fdinfo/{name}") as info:
            fields = dict(line.split(":", 1) for line in info if ":" in line)
        if int(fields.get("value_size", 0)) == size:
            break
    alter_map(int(fields["map_id"]), size)
    assert "image differs" in gate("verify", status=2).stderr
    gate.kill()
    gate.start()("verify")


def alter_map(map_id, size):
    """Changes the stamp at the start of an image."""
    libbpf = ctypes.CDLL("libbpf.so.1")
    fd = libbpf.bpf_map_get_fd_by_id(map_id)
    with mmap.mmap(fd, size) as image:
        image[0] ^= 0x40
    os.close(fd)


def test_detach_works_when_the_daemon_dies_under_it(net):
    net.gate.push("abuse", ALWAYS)
    net.gate.process.send_signal(signal.SIGSTOP)
    detach = net.host.spawn(BUILD / "bloomgate", "detach", "--all", env=net.gate.environment)
    # The daemon's end of a connection has the socket's name, even before it is accepted.
    wait_for(lambda: net.host.run("cat", "/proc/net/unix").stdout.count("bloomgate.sock") > 1)
    net.gate.kill()
    assert detach.wait() == 0 and net.receives_from(ALWAYS[0])


def test_a_link_that_flaps(flooded):
    gate, host = flooded, flooded.host
    gate("attach", "flap*")
    for _ in range(20):
        host.ip("link add flap0 type veth peer name end0", "link set flap0 up",
                "addr add 10.9.0.1/24 dev flap0", "link set flap0 down",
                "link set flap0 name flap1", "link del flap1")
    host.ip("link add flap0 type veth peer name end0")
    wait_for(lambda: [each["name"] for each in gate.json("status")["interfaces"]
                      if each["attached"]] == ["eth0", "flap0"])
    wait_for(lambda: not gate("verify", status=None).returncode)
