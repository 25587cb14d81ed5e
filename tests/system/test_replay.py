# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""`bloomgate replay`, on captures made here and on the corpus."""

import json
import re
import socket
import struct

import pytest

from lab import ROOT

CORPUS = ROOT.parent / "shared/captures"
ETHERNET, RAW, COOKED, COOKED2 = 1, 101, 113, 276


def ip_packet(protocol, transport, source="198.18.9.9", destination="192.0.2.53"):
    if ":" in destination:
        return struct.pack("!IHBB", 6 << 28, len(transport), protocol, 64) + b"".join(
            socket.inet_pton(socket.AF_INET6, each) for each in (source, destination)) + transport
    return struct.pack("!BxH4xBB2x", 0x45, 20 + len(transport), 64, protocol) + b"".join(
        socket.inet_aton(each) for each in (source, destination)) + transport


def question(name, **addresses):
    labels = b"".join(bytes([len(label)]) + label for label in name.encode().split(b"."))
    message = struct.pack("!6H", 1, 0x100, 1, 0, 0, 0) + labels + b"\0\0\1\0\1"
    return ip_packet(17, struct.pack("!4H", 40000, 53, 8 + len(message), 0) + message, **addresses)


def segment(sequence, payload):
    return ip_packet(6, struct.pack("!HHIIHH4x", 40000, 80, sequence, 1, 0x5018, 999) + payload)


def framed(link_type, packet):
    ether_type = b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\x00"
    return {ETHERNET: bytes(12) + ether_type, RAW: b"", COOKED: bytes(14) + ether_type,
            COOKED2: ether_type + bytes(18)}[link_type] + packet


def pcap(packets, link_type=ETHERNET):
    return pcap_of_frames((framed(link_type, packet) for packet in packets), link_type)


def pcap_of_frames(frames, link_type):
    return struct.pack("<IHH8xII", 0xa1b2c3d4, 2, 4, 1 << 18, link_type) + b"".join(
        struct.pack("<4I", 1700000000, 500000, len(frame), len(frame)) + frame for frame in frames)


def pcapng(packets, link_type):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<II", kind, len(body) + 12) + body + struct.pack("<I", len(body) + 12)

    frames = (framed(link_type, packet) for packet in packets)
    return b"".join([
        block(0x0a0d0d0a, struct.pack("<IHHq", 0x1a2b3c4d, 1, 0, -1)),
        block(1, struct.pack("<H2xI", link_type, 1 << 18)),
        *(block(6, struct.pack("<12xII", len(frame), len(frame)) + frame) for frame in frames)])


def replay(gate, capture, *options, **more):
    path = gate.directory / "capture"
    path.write_bytes(capture)
    return gate("replay", path, *options, **more)


def rows(result):
    return [line.split("\t") for line in result.stdout.splitlines()]


def test_formats_and_framings(gate):
    gate.push("ads", ["ads.example", "198.51.100.0/24"])
    gate.push("watched", ["files.example/a", "2001:db8:5::1"], "--action", "flag")
    gate("ban", "banned.example")
    gate("allow", "good.ads.example")
    request = b"GET /a/b HTTP/1.1\r\nHost: files.example\r\n\r\n"
    packets = [
        question("clean.example"),
        question("WWW.ads.example"),
        question("good.ads.example"),
        question("ads.example.dbl.example.org"),
        question("ads.example", destination="198.51.100.7"),
        question("banned.example", source="2001:db8:5::1", destination="2001:db8:6::1"),
        segment(1, request[:30]),
        segment(31, request[30:] + bytes(20000)),
        question("\x1b\t.ads.example"),
    ]
    for write, link_type in ((pcap, COOKED), (pcap, RAW), (pcapng, ETHERNET), (pcapng, COOKED2)):
        assert rows(replay(gate, write(packets, link_type))) == [
            ["2", "drop", "dns", "www.ads.example", "ads"],
            ["5", "drop", "ip", "198.51.100.7", "ads"],
            ["6", "flag", "ip", "2001:db8:5::1", "watched"],
            ["6", "drop", "dns", "banned.example", "@bans"],
            ["8", "flag", "http", "files.example/a/b", "watched"],
            ["9", "drop", "dns", "\\x1b\\x09.ads.example", "ads"],
        ]


def test_json_from_standard_input_touches_nothing_live(gate):
    gate.push("ads", ["ads.example"])
    gate("pause", "5m")
    path = gate.directory / "capture"
    path.write_bytes(pcap([question("ads.example")] * 20000))
    before = gate.json("status")
    with open(path) as capture:
        lines = gate("replay", "-", "--json", stdin=capture).stdout.splitlines()
    assert len(lines) == 20000
    assert json.loads(lines[-1]) == {
        "frame": 20000, "verdict": "drop", "protocol": "dns", "key": "ads.example", "list": "ads",
        "time": 1700000000.5, "source": "198.18.9.9", "destination": "192.0.2.53"}
    after = gate.json("status")
    assert after["lists"][0]["drop"]["packets"] == after["lists"][0]["flag"]["packets"] == 0
    for part in ("quic", "filters"):
        assert after[part] == before[part]


def test_bad_captures_name_the_place(gate):
    gate.push("bad", ["192.0.2.53"])
    whole = pcap([question("a.example")] * 3)
    cut = replay(gate, whole[:-5], status=2)
    assert len(rows(cut)) == 2 and "capture: frame 3: truncated" in cut.stderr
    assert "not a pcap or pcapng capture" in replay(gate, b"text\n" * 9, status=2).stderr
    assert "not a pcap or pcapng capture" in replay(gate, b"", status=2).stderr
    assert "802.11" in replay(gate, whole[:20] + struct.pack("<I", 105), status=2).stderr
    assert "No such file" in gate("replay", gate.directory / "absent", status=2).stderr
    assert replay(gate, whole[:24] + bytes(16)).stdout == ""


def test_only_root_may_replay(gate):
    result = gate.host.run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "curl",
                           "-q", "-s", "-o", "/dev/null", "-w", "%{http_code}", "--unix-socket",
                           gate.socket_path, "http://localhost/replay")
    assert result.stdout == "403"


def frames_of(capture):
    data, at = capture.read_bytes(), 24
    order = ">" if data[0] == 0xa1 else "<"
    while at < len(data):
        length, = struct.unpack_from(f"{order}I", data, at + 8)
        yield data[at + 16:at + 16 + length]
        at += 16 + length


def joined(captures):
    """One capture, as loading the program is slow, and each name's frame, protocol and host."""
    frames, expected = [], set()
    for capture in captures:
        for line in capture.with_suffix(".expect").read_text().splitlines():
            frame, protocol, host, _ = line.split("\t")
            # An address as a rule would match packets, not names. One client adds a port.
            if not re.fullmatch(r"\[.*|[\d.]+", host):
                expected.add((len(frames) + int(frame), protocol, host.split(":")[0]))
        frames += frames_of(capture)
    return pcap_of_frames(frames, ETHERNET), expected


# Two neighbours hold the same connection, which would pass for a retransmission.
@pytest.mark.parametrize("half", [0, 1])
def test_corpus(gate, half):
    capture, expected = joined(sorted(CORPUS.glob("*.pcap"))[half::2])
    if not expected:
        pytest.skip("there is no corpus of captures")
    names = {host for _, _, host in expected}

    gate.push("corpus", sorted(names), "--as-is")
    found = {(int(frame), protocol, key.split("/")[0])
             for frame, _, protocol, key, _ in rows(replay(gate, capture))}
    # A question can be whole in its first fragment, a frame before its message is.
    found |= {(frame + 1, protocol, host) for frame, protocol, host in found if protocol == "dns"}
    assert not expected - found

    alike = {each for name in names if len(name) < 60
             for each in (f"x{name}", f"{name}x", f"sub.{name}", f"{name}.invalid")}
    gate.push("corpus", sorted(alike - names), "--as-is", "--force")
    assert replay(gate, capture).stdout == ""
