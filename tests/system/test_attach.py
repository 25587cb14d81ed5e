# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Real traffic in every attach mode. These also run on the other kernels."""

import fcntl
import json
import os
import signal
import socket
import struct
import time
from pathlib import Path

import pytest

from flood import Flood, addresses
from lab import Pair, wait_for

MODES = ["auto", "native", "generic", "tc"]
EMULATED = "BLOOMGATE_EMULATED" in os.environ
TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x1, 0x1000


def filters(host, side):
    text = host.run("tc", "filter", "show", "dev", "eth0", side).stdout
    return [line for line in text.splitlines() if " handle " in line or " fh " in line]


def xdp_of(host):
    return json.loads(host.run("ip", "-j", "link", "show", "eth0").stdout)[0].get("xdp")


def link_of(gate, name="eth0"):
    return next(each for each in gate.json("status")["interfaces"] if each["name"] == name)


def require_device(host, kind):
    if host.run("ip", "link", "add", f"{kind}0", "type", kind, check=False).returncode:
        pytest.skip(f"this kernel has no {kind} devices")


@pytest.mark.parametrize("mode", MODES)
def test_listed_traffic_is_dropped_both_ways(pair, mode):
    gate = pair.gate.start("-i", "eth0", "--mode", mode)
    gate.push("abuse", ["192.0.2.7", "198.51.100.0/25", "2001:db8::7"])
    for listed, clean in (("192.0.2.7", "192.0.2.8"), ("198.51.100.127", "198.51.100.128"),
                          ("2001:db8::7", "2001:db8::8")):
        assert pair.receives_from(clean) and pair.reaches(clean)
        assert not pair.receives_from(listed) and not pair.reaches(listed)
    link, = gate.json("status")["interfaces"]
    assert link["mode"] == mode.replace("auto", "tc") and link["attached"]
    assert link["ingress"]["drop"]["packets"] == link["egress"]["drop"]["packets"] == 3
    gate("detach", "eth0")
    assert pair.receives_from("192.0.2.7") and pair.reaches("192.0.2.7")


@pytest.mark.parametrize("mode", ["native", "tc"])
def test_swaps_under_a_flood_give_no_wrong_verdict(pair, mode):
    gate = pair.gate.start("-i", "eth0", "--mode", mode)
    always = ["192.0.2.7", "198.51.100.0/24"]
    # The large image is a hundred times the small one, and needs new programs.
    sizes = [2600, 2601, 260000, 2602] if not EMULATED else [10, 260000]
    lists = [gate.directory / f"{size}.txt" for size in sizes]
    for size, path in zip(sizes, lists):
        path.write_text("\n".join(always + addresses(size)))
    gate.push("abuse", always)
    swaps, images = 3 if EMULATED else 100, set()
    with Flood(pair, ["192.0.2.7", "198.51.100.9"]):
        for swap in range(swaps):
            gate("push", "abuse", lists[swap % len(lists)], "--force")
            if swap < len(lists):
                images.add(gate.json("status")["image_bytes"])
    assert gate.version() == 1 + swaps and len(images) == 2
    assert link_of(gate)["mode"] == mode
    gate("verify")


def test_changing_mode_leaves_one_set_of_hooks(net):
    net.gate.push("abuse", ["192.0.2.7"])
    for mode in ("generic", "native", "generic", "tc"):
        assert f"in {mode} mode" in net.gate("attach", "eth0", "--mode", mode).stdout
        assert not net.receives_from("192.0.2.7") and net.receives_from("192.0.2.8")
        assert len(filters(net.host, "ingress")) == (mode == "tc")
        assert bool(xdp_of(net.host)) == (mode != "tc")


@pytest.mark.parametrize("mode", ["native", "tc"])
def test_a_restart_adopts_what_is_attached(pair, mode):
    gate = pair.gate.start("-i", "eth0", "--mode", mode)
    gate.push("abuse", ["192.0.2.7", "bad.example"])
    gate("ban", "192.0.2.9")
    with Flood(pair, ["192.0.2.7", "192.0.2.9"], listed_name="www.bad.example"):
        dropped = wait_for(lambda: link_of(gate)["ingress"]["drop"]["packets"])
        gate.kill()
        time.sleep(0.1)
        gate.start("--metrics", "off")
    link = link_of(gate)
    assert link["mode"] == mode and link["ingress"]["drop"]["packets"] > dropped
    assert len(filters(pair.host, "egress")) == 1
    assert pair.host.run("xdp-loader", "status", "eth0").stdout.count(" bg_") == (mode == "native")
    gate.kill()
    assert not pair.receives_from("192.0.2.7")
    assert gate.json("detach", "--all") == {"detached": ["eth0"]}
    assert pair.receives_from("192.0.2.7") and not xdp_of(pair.host)
    assert gate.start("--metrics", "off").json("status")["interfaces"] == []


def test_a_late_or_recreated_link_is_attached(pair):
    pair.host.ip("link del eth0")
    gate = pair.gate.start("-i", "eth*")
    gate.push("abuse", ["192.0.2.7"])
    for _ in range(2):
        pair.connect()
        wait_for(lambda: gate.json("status")["interfaces"][0]["attached"])
        assert not pair.receives_from("192.0.2.7") and pair.receives_from("192.0.2.8")
        pair.host.ip("link del eth0")
        wait_for(lambda: not gate.json("status")["interfaces"][0]["attached"])


def test_a_hook_that_someone_removes_comes_back(net):
    net.gate.push("abuse", ["192.0.2.7"])
    net.host.run("tc", "qdisc", "del", "dev", "eth0", "clsact")
    wait_for(lambda: not net.receives_from("192.0.2.7") and not net.reaches("192.0.2.7"))


@pytest.mark.parametrize("mode", ["native", "generic", "tc"])
def test_jumbo_frames(pair, mode):
    pair.host.ip("link set eth0 mtu 9000")
    pair.peer.ip("link set eth0 mtu 9000")
    pair.gate.start("-i", "eth0", "--mode", mode).push("abuse", ["192.0.2.7"])
    assert link_of(pair.gate)["mode"] == mode
    assert pair.receives_from("192.0.2.8", 8900) and not pair.receives_from("192.0.2.7", 8900)
    assert link_of(pair.gate)["ingress"]["drop"] == {"packets": 1, "bytes": 8942}


def udp_packet(source, destination, port):
    header = struct.pack("!BBHIBBH4s4s", 0x45, 0, 28, 0, 64, 17, 0, socket.inet_aton(source),
                         socket.inet_aton(destination))
    checksum = -sum(struct.unpack("!10H", header)) % 0xFFFF
    return header[:10] + struct.pack("!H", checksum) + header[12:] + struct.pack(
        "!HHHH", 9, port, 8, 0)


@pytest.mark.parametrize("mode", ["auto", "generic"])
def test_a_device_without_ethernet_headers(lab, mode):
    host = lab.host()
    if EMULATED:
        host.run("modprobe", "tun")
    with host.inside(), open("/dev/net/tun", "r+b", buffering=0) as tun:
        fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", b"tun0", IFF_TUN | IFF_NO_PI))
        host.ip("addr add 198.18.0.1/24 dev tun0", "link set tun0 up", "route add default dev tun0")
        gate = lab.gate(host, "-i", "tun0", "--mode", mode).start()
        gate.push("abuse", ["192.0.2.7"])
        receiver = host.udp("198.18.0.1")
        for source in ("192.0.2.7", "192.0.2.8"):
            tun.write(udp_packet(source, "198.18.0.1", receiver.getsockname()[1]))
        assert receiver.recvfrom(9)[1][0] == "192.0.2.8"
        assert link_of(gate, "tun0")["ingress"]["drop"]["packets"] == 1
        refusal = gate("attach", "tun0", "--mode", "native", status=2).stderr
        assert "cannot attach tun0" in refusal and link_of(gate, "tun0")["attached"]


def test_auto_takes_native_xdp_where_the_driver_has_it(gate):
    if EMULATED:
        gate.host.run("modprobe", "tun")
    gate.host.ip("tuntap add tap0 mode tap", "link add br0 type bridge")
    assert "native mode (the driver has native XDP)" in gate("attach", "tap0").stdout
    assert "tc mode (the driver has no native XDP" in gate("attach", "br0").stdout


def test_other_tc_filters_stay_and_still_run(pair):
    pair.host.run("tc", "qdisc", "add", "dev", "eth0", "clsact")
    # This one matches everything, which ends the chain.
    pair.host.run("tc", "filter", "add", "dev", "eth0", "ingress", "prio", "1", "bpf", "bytecode",
                  "1,6 0 0 1,", "classid", "1:1")
    pair.host.run("tc", "filter", "add", "dev", "eth0", "egress", "prio", "1", "protocol", "ip",
                  "u32", "match", "ip", "dst", "203.0.113.1", "classid", "1:1")
    before = filters(pair.host, "ingress") + filters(pair.host, "egress")
    other = pair.lab.gate(pair.host, "-i", "eth0", "--metrics", "off").start()
    other.push("theirs", ["192.0.2.9"])
    pair.gate.start().push("abuse", ["192.0.2.7"])
    assert not pair.receives_from("192.0.2.7") and not pair.reaches("192.0.2.7")
    assert not pair.receives_from("192.0.2.9") and pair.receives_from("192.0.2.8")
    pair.gate("detach", "--all")
    assert not pair.receives_from("192.0.2.9")
    other("detach", "--all")
    assert filters(pair.host, "ingress") + filters(pair.host, "egress") == before


def test_an_ingress_qdisc_is_reported_and_left_alone(pair):
    pair.host.run("tc", "qdisc", "add", "dev", "eth0", "ingress")
    pair.gate.start().push("abuse", ["192.0.2.7"])
    assert not pair.receives_from("192.0.2.7")
    assert "'ingress' qdisc" in pair.gate("status").stdout
    assert len(filters(pair.host, "ingress")) == 1


def test_a_directly_attached_xdp_program_is_not_displaced(pair):
    other = pair.lab.gate(pair.host, "-i", "eth0", "--mode", "native", "--metrics", "off")
    other.environment["LIBXDP_SKIP_DISPATCHER"] = "1"
    other.start()
    theirs = xdp_of(pair.host)
    pair.gate.start("--metrics", "off").push("abuse", ["192.0.2.7"])
    refusal = pair.gate("attach", "eth0", "--mode", "native", status=2).stderr
    assert "another program holds the XDP hook" in refusal
    pair.gate("attach", "eth0")
    assert not pair.receives_from("192.0.2.7")
    pair.gate("detach", "eth0")
    assert xdp_of(pair.host) == theirs


def test_beside_xdp_filter_in_the_dispatcher(pair):
    if not EMULATED:
        pytest.skip("xdp-filter pins its maps for the whole machine: see make test-kernels")
    pair.host.run("xdp-filter", "load", "eth0", "-f", "ipv4")
    pair.lab.cleanup.callback(pair.host.run, "xdp-filter", "unload", "--all", check=False)
    pair.host.run("xdp-filter", "ip", "-m", "src", "192.0.2.9")
    gate = pair.gate.start("-i", "eth0", "--mode", "native")
    gate.push("abuse", ["192.0.2.7"])
    descriptors = len(list(Path(f"/proc/{gate.process.pid}/fd").iterdir()))
    for direction in ("from", "both"):
        gate.push("other", ["192.0.2.11"], "--direction", direction)
        assert link_of(gate)["dispatcher"]
        assert not pair.receives_from("192.0.2.7") and not pair.receives_from("192.0.2.9")
        assert pair.receives_from("192.0.2.8")
    gate("remove", "other")
    wait_for(lambda: len(list(Path(f"/proc/{gate.process.pid}/fd").iterdir())) <= descriptors)
    gate("detach", "eth0")
    assert pair.receives_from("192.0.2.7") and not pair.receives_from("192.0.2.9")


@pytest.mark.parametrize("mode", ["auto", "tc"])
def test_a_bond_and_its_members_count_a_packet_once(pair, mode):
    host = pair.host
    if EMULATED:
        host.run("modprobe", "bonding", "max_bonds=0")
    require_device(host, "bond")
    host.ip("addr flush dev eth0", "link set eth0 down", "link set eth0 master bond0",
            "link set bond0 up", f"addr add {Pair.US}/24 dev bond0",
            f"route add default via {Pair.GATEWAY}")
    gate = pair.gate.start("-i", "eth0", "-i", "bond0", "--mode", mode)
    gate.push("watched", ["192.0.2.7"], "--action", "flag")
    assert pair.receives_from("192.0.2.7") and pair.reaches("192.0.2.7")
    assert gate.json("lists")["lists"][0]["flag"]["packets"] == 2
    assert link_of(gate, "bond0")["ingress"]["flag"]["packets"] == 1
    assert link_of(gate)["reason"] == "filtered by bond0"


def test_auto_leaves_xdp_where_refusals_would_lose_their_tag(gate):
    if EMULATED:
        gate.host.run("modprobe", "bonding", "max_bonds=0")
        gate.host.run("modprobe", "8021q")
    require_device(gate.host, "bond")
    gate.host.ip("link add eth0 type veth peer name eth1", "link set eth0 master bond0")
    gate("attach", "bond0")
    gate.push("ads", ["ads.example"])
    assert link_of(gate, "bond0")["mode"] == "native"
    gate.host.ip("link add link bond0 name trunk.7 type vlan id 7")
    wait_for(lambda: "hides VLAN tags" in link_of(gate, "bond0")["reason"])
    gate("remove", "ads")
    assert link_of(gate, "bond0")["mode"] == "native"


@pytest.mark.skipif("BLOOMGATE_EMULATED" in os.environ, reason="too slow under emulation")
def test_many_links_are_attached_and_detached(gate):
    gate.host.ip(*(f"link add a{i} type veth peer name b{i}" for i in range(100)))
    assert [each["attached"] for each in gate.json("attach", "[ab]*")["interfaces"]] == [True] * 200
    gate("ban", "a.example")
    gate("verify")
    assert len(gate.json("detach", "a*")["detached"]) == 100
    assert [bool(gate.host.run("tc", "filter", "show", "dev", name, "egress").stdout)
            for name in ("a99", "b99")] == [False, True]


def test_a_link_stays_out_of_its_pattern_until_that_is_attached_again(pair):
    gate = pair.gate.start("-i", "eth*")
    gate.push("abuse", ["192.0.2.7"])
    gate("detach", "eth0")
    gate.stop()
    gate.start("-i", "eth*")
    assert pair.receives_from("192.0.2.7")
    gate("attach", "eth*")
    assert not pair.receives_from("192.0.2.7")


def test_a_link_that_left_and_came_back_unnoticed_is_attached_again(net):
    net.gate.push("abuse", ["192.0.2.7"])
    away = net.lab.host()
    net.gate.process.send_signal(signal.SIGSTOP)
    net.host.ip(f"link set eth0 netns {away.name}")
    away.ip(f"link set eth0 netns {net.host.name}")
    net.gate.process.send_signal(signal.SIGCONT)
    wait_for(lambda: net.host.run("tc", "filter", "show", "dev", "eth0", "ingress").stdout,
             "the filter")
    net.gate("verify")


def test_links_whose_indexes_collide_are_all_attached(gate):
    # The table of links has 4,096 places, and a link is within four of its index.
    indexes = [100, 101, 102, 103, 4196, 8292]
    gate("attach", "a*")
    for index in indexes:
        gate.host.ip(f"link add a{index} index {index} type veth peer name b{index}"
                     f" index {index + 20000}")
        gate("attach", f"a{index}")
    gate("verify")
    assert [each["attached"] for each in gate.json("status")["interfaces"]] == [True] * 6
