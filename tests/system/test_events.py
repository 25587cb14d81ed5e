# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""`watch`, the daemon's log of events, and `top`."""

import contextlib
import fcntl
import json
import os
import pty
import signal
import socket
import struct
import subprocess
import termios
import time

import pytest

from lab import PATIENCE, wait_for

MARKER = "198.51.100.99"


def events(gate):
    return gate.json("status")["events"]


class Watcher:
    def __init__(self, gate, *options):
        directory = gate.host.lab.directory()
        self.out, self.err = directory / "out", directory / "err"
        before = events(gate)["listeners"]
        with open(self.out, "w") as out, open(self.err, "w") as err:
            self.process = gate.host.spawn(*gate.argv("watch", *options), env=gate.environment,
                                           stdout=out, stderr=err)
        wait_for(lambda: events(gate)["listeners"] > before, "the watcher")

    def lines(self):
        return self.out.read_text().split("\n")[:-1]

    def until(self, text):
        wait_for(lambda: any(text in line for line in self.lines()), text)
        return self.lines()


def send(net, source, count=1):
    with net.peer.udp(source, 4000) as sender:
        for _ in range(count):
            sender.sendto(b"x", (net.US6 if ":" in source else net.US, 9))


def ask(net, *labels):
    name = b"".join(bytes([len(label)]) + label for label in labels)
    with net.host.udp(net.US) as sender, contextlib.suppress(BlockingIOError, PermissionError):
        sender.sendto(struct.pack("!6H", 1, 0x100, 1, 0, 0, 0) + name + b"\0\0\1\0\1",
                      (net.GATEWAY, 53))


@pytest.fixture
def listed(net):
    net.gate.push("abuse", ["192.0.2.0/24", "2001:db8::7", "bad.example", MARKER])
    return net


def test_watch_tells_all_about_a_packet(listed):
    gate = listed.gate
    gate.push("trial", ["203.0.113.5"], "--action", "flag")
    gate("ban", "203.0.113.64/26")
    # With nothing on the port, our ICMP error would be flagged too.
    listed.host.udp(listed.US, 9)
    send(listed, "192.0.2.1")
    assert events(gate)["reported"] == 0
    text, lines = Watcher(gate), Watcher(gate, "--json")
    for source in ("192.0.2.7", "2001:db8::7", "203.0.113.5", "203.0.113.65"):
        send(listed, source)
        text.until(source)
    ask(listed, b"www", b"BAD", b"example")

    *rows, question = (line.split("\t")[1:] for line in text.until("dns"))
    assert [" ".join(row) for row in rows] == [
        "drop eth0 ingress udp 192.0.2.7:4000 198.18.0.1:9 ip 192.0.2.7 abuse 192.0.2.0/24",
        "drop eth0 ingress udp [2001:db8::7]:4000 [2001:db8:ffff::1]:9 ip 2001:db8::7 abuse "
        "2001:db8::7",
        "flag eth0 ingress udp 203.0.113.5:4000 198.18.0.1:9 ip 203.0.113.5 trial 203.0.113.5",
        "drop eth0 ingress udp 203.0.113.65:4000 198.18.0.1:9 ip 203.0.113.65 @bans "
        "203.0.113.64/26"]
    assert question[2] == "egress"
    assert question[5:] == ["198.18.0.2:53", "dns", "www.bad.example", "abuse", "bad.example"]
    first = json.loads(lines.until("dns")[0])
    assert abs(first.pop("time") - time.time()) < 4 * PATIENCE
    assert first == {"verdict": "drop", "interface": "eth0", "direction": "ingress",
                     "transport": "udp", "source": "192.0.2.7", "source_port": 4000,
                     "destination": "198.18.0.1", "destination_port": 9, "protocol": "ip",
                     "key": "192.0.2.7", "list": "abuse", "rule": "192.0.2.0/24"}

    for watcher in (text, lines):
        watcher.process.terminate()
    wait_for(lambda: not events(gate)["listeners"], "the watchers to be forgotten")
    send(listed, "192.0.2.7")
    assert events(gate)["reported"] == 5


def test_watch_outlasts_a_new_datapath_and_ends_with_the_daemon(net):
    watcher = Watcher(net.gate)
    net.gate.push("big", ["192.0.2.7", *(f"host{n}.example" for n in range(50000))])
    send(net, "192.0.2.7")
    assert watcher.until("192.0.2.7")[0].endswith("\tbig\t192.0.2.7")
    net.gate.kill()
    assert watcher.process.wait(PATIENCE) == 2 and "has stopped" in watcher.err.read_text()
    before = events(net.gate.start())["reported"]
    send(net, "192.0.2.7")
    assert events(net.gate)["reported"] == before


def test_new_shows_each_offender_once(listed):
    watcher = Watcher(listed.gate, "--new")
    for source in ("192.0.2.1", "192.0.2.2", "192.0.2.1", "192.0.2.2", MARKER):
        send(listed, source, 3)
    keys = [line.split("\t")[8] for line in watcher.until(MARKER)]
    assert keys == ["192.0.2.1", "192.0.2.2", MARKER]


def test_a_url_is_shown_whole_and_its_query_makes_no_new_offender(net):
    net.gate.push("trial", ["http://shop.example/evil"], "--action", "flag")
    watcher, server = Watcher(net.gate, "--new"), net.peer.socket()
    server.bind((net.GATEWAY, 80))
    server.listen()
    for path in ("/evil/a?n=1", "/evil/a?n=2", "/evil/b"):
        client = net.host.socket()
        client.connect((net.GATEWAY, 80))
        client.sendall(f"GET {path} HTTP/1.1\r\nHost: shop.example\r\n\r\n".encode())
    assert [line.split("\t")[7:] for line in watcher.until("/evil/b")] == [
        ["http", f"shop.example{path}", "trial", "http://shop.example/evil"]
        for path in ("/evil/a?n=1", "/evil/b")]


def test_every_packet_of_a_flood_is_shown_or_counted(listed):
    text, lines = Watcher(listed.gate), Watcher(listed.gate, "--json")
    send(listed, "192.0.2.7", 20000)
    dropped = listed.gate.json("status")["lists"][0]["drop"]["packets"]
    wait_for(lambda: sum(json.loads(line).get("left_out", 1) for line in lines.lines()) == dropped,
             "the account to be complete")
    wait_for(lambda: "events left out" in text.err.read_text(), "the notice")
    lost = listed.gate.metrics()['bloomgate_events_lost_total{reason="rate_limit"}']
    assert lost > 0 and lost + len(text.lines()) == dropped


def test_a_stuck_watcher_harms_no_other(listed):
    gate = listed.gate
    stuck = listed.host.socket(socket.AF_UNIX)
    stuck.connect(str(gate.socket_path))
    stuck.sendall(b"GET /v1/events HTTP/1.1\r\nHost: bloomgate\r\n\r\n")
    wait_for(lambda: events(gate)["listeners"], "the stuck watcher")
    healthy = Watcher(gate)

    def overflows():
        for _ in range(20):
            ask(listed, b"a" * 63, b"b" * 63, b"c" * 63, b"bad", b"example")
        return events(gate)["lost"]["slow_watcher"]

    wait_for(overflows, "its backlog to fill", 4 * PATIENCE)
    wait_for(lambda: len(healthy.lines()) == events(gate)["reported"], "every event")
    stuck.settimeout(PATIENCE)
    received = b""
    while b"left_out" not in received[-70000:]:
        received += stuck.recv(65536)
    assert len(received) < 2 << 20


def test_bytes_from_packets_stay_text(listed):
    gate = listed.gate
    gate.configure("[events]\nlog = yes\n")
    gate.reload()
    text, lines = Watcher(gate), Watcher(gate, "--json")
    gate.json("top")
    ask(listed, b'a\x1b[2j\n\t"\xff', b"bad", b"example")
    key = 'a\\x1b[2j\\x0a\\x09"\\xff.bad.example'
    line, = text.until("dns")
    assert line.split("\t")[8:10] == [key, "abuse"]
    assert json.loads(lines.until("dns")[0])["key"] == key
    assert f" dns {key} abuse " in gate.log()
    assert key in gate("top").stdout


def test_the_log_keeps_to_its_rate_and_can_be_turned_off(pair):
    gate = pair.gate
    gate.configure("[events]\nlog = yes\nlog_rate = 3\n")
    gate.start().push("abuse", ["192.0.2.0/24"])
    send(pair, "192.0.2.7", 50)
    wait_for(lambda: "events left out of the log" in gate.log(), "the notice")
    line = "drop eth0 ingress udp 192.0.2.7:4000 198.18.0.1:9 ip 192.0.2.7 abuse 192.0.2.0/24\n"
    wait_for(lambda: gate.log().count(line) + events(gate)["lost"]["log_rate"] == 50, "the rest")
    assert 3 <= gate.log().count(line) < 50
    gate.configure("")
    gate.reload()
    assert events(gate)["listeners"] == 0


def test_top_without_a_terminal_prints_one_view(listed):
    top = listed.host.spawn(*listed.gate.argv("top", "--json"), env=listed.gate.environment,
                            stdout=subprocess.PIPE)
    while top.poll() is None:
        send(listed, "192.0.2.7", 3)
        send(listed, "192.0.2.8")
        time.sleep(0.02)
    view = json.load(top.stdout)
    assert [each["key"] for each in view["offenders"]] == ["192.0.2.7", "192.0.2.8"]
    assert view["lists"][0]["name"] == "abuse"
    assert view["lists"][0]["drop"]["packets_per_second"] > 0
    assert view["interfaces"][0]["drop"]["bytes_per_second"] > 0
    assert "ipv4" in [each["name"] for each in view["filters"]]


@pytest.mark.parametrize("ending", ["q", signal.SIGINT, signal.SIGTERM])
def test_top_follows_the_terminal_and_gives_it_back(gate, ending):
    ours, theirs = (gate.host.lab.cleanup.enter_context(open(fd, "r+b", 0)) for fd in pty.openpty())
    os.set_blocking(ours.fileno(), False)
    settings, shown = termios.tcgetattr(theirs), bytearray()

    def shows(codes):
        return wait_for(lambda: shown.extend(ours.read() or b"") or codes in shown, codes)

    top = gate.host.spawn(*gate.argv("top"), env={**gate.environment, "TERM": "xterm"},
                          stdin=theirs, stdout=theirs)
    shows(b"bloomgate version 0")
    assert termios.tcgetattr(theirs) != settings
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 50, 9, 0, 0))
    top.send_signal(signal.SIGWINCH)
    shows(b"\033[Kbloomgate\033[m")
    shows(b"\033[50H")
    ours.write(b"q") if ending == "q" else top.send_signal(ending)
    shows(b"\033[?25h\033[?1049l")
    assert top.wait(PATIENCE) == (0 if ending == "q" else -ending)
    assert termios.tcgetattr(theirs) == settings
