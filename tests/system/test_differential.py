# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""On random rules of every kind, the kernel, `check` and a naive matcher give the same verdicts."""

import random
import struct
from ipaddress import ip_address, ip_network

import pytest

KEYS = 400
BLOCKS = [ip_network("192.0.2.0/24"), ip_network("2001:db8::/120")]
CLIENTS = {4: ip_address("198.18.0.9"), 6: ip_address("2001:db8:ffff::9")}
SERVER = ip_address("198.51.100.1")
HARSHNESS = ["pass", "flag", "drop"]


def random_address(rng):
    return rng.choice(BLOCKS)[rng.randrange(200)]


def random_host(rng):
    labels = rng.choices(["a", "b", "ab", "a-b", "longer-than-a-word"], k=rng.randint(2, 4))
    return ".".join(labels) + ".example"


def random_url(rng):
    host = random_host(rng) if rng.random() < 0.9 else str(BLOCKS[0][rng.randrange(8)])
    path = "/" + "/".join(rng.choices(["a", "ab", "B"], k=rng.randint(host[0].isdigit(), 3)))
    return host, path + rng.choice(["", "", "", "/" * (path != "/"), "?q=1", "?q=1&r"])


def random_rule(rng, ranges=True):
    """Its text, and (kind, ...) for the naive matcher."""
    kind = rng.choice(["address", "prefix"] + ["range"] * ranges + ["domain", "url"] * 2)
    if kind == "domain":
        host = random_host(rng)
        return host, (kind, host)
    if kind == "url":
        host, path = random_url(rng)
        return f"http://{host}{path}", (kind, host, path)
    first = random_address(rng)
    if kind == "prefix":
        prefix = ip_network((first, first.max_prefixlen - rng.randint(1, 5)), strict=False)
        return str(prefix), ("range", prefix[0], prefix[-1])
    last = first + (kind == "range") * rng.randint(1, 20)
    return f"{first}-{last}" if last > first else str(first), ("range", first, last)


def matches(rule, key):
    """A key is an address, or a host and a path, which may be None."""
    kind, first, *rest = rule
    if not isinstance(key, tuple):
        return kind == "range" and key.version == first.version and first <= key <= rest[0]
    host, path = key
    if kind != "url":
        return kind == "domain" and f".{host}".endswith(f".{first}")
    prefix, path = rest[0], path or "/"
    after = path[len(prefix):][:1]
    return host == first and path.startswith(prefix) and (
        prefix.endswith("/") or after in ("", "/", "?") or (after == "&" and "?" in prefix))


def naive_verdict(lists, key):
    """An address gets the harsher of its two directions."""
    return max((verdict_one_way(lists, key, way) for way in ("from", "to")), key=HARSHNESS.index)


def verdict_one_way(lists, key, way):
    actions = {action for action, direction, rules, exceptions in lists
               if (isinstance(key, tuple) or direction in ("both", way))
               and any(matches(rule, key) for rule in rules)
               and not any(matches(rule, key) for rule in exceptions)}
    verdict = "pass" if "allow" in actions else max(actions | {"pass"}, key=HARSHNESS.index)
    if isinstance(key, tuple) and key[0][0].isdigit():
        return max(verdict, naive_verdict(lists, ip_address(key[0])), key=HARSHNESS.index)
    return verdict


def load_random_rules(gate, rng):
    """Returns the lists for the naive matcher, and the texts of those that were pushed."""
    lists, texts = [], []
    # Bans come first, since one that an allow would override is refused.
    for command, action in (("ban", "drop"), ("allow", "allow")):
        rules = dict(random_rule(rng, ranges=False) for _ in range(12))
        gate(command, *rules)
        lists.append((action, "both", rules.values(), []))
    for number, action in enumerate(["drop", "flag", "allow", rng.choice(["drop", "flag"])]):
        rules = dict(random_rule(rng) for _ in range(15 if action == "allow" else 45))
        exceptions = dict(random_rule(rng) for _ in range(8))
        texts.append([*rules, *(f"@@{text}" for text in exceptions)])
        gate.push(f"list{number}", texts[-1], "--action", action)
        lists.append((action, "both", rules.values(), exceptions.values()))
    return lists, texts


def change_options(gate, rng, lists, texts, directions):
    actions = rng.sample(["drop", "drop", "flag", "allow"], 4)
    for number, (action, rules) in enumerate(zip(actions, texts)):
        direction = rng.choice(directions)
        gate.push(f"list{number}", rules, "--action", action, "--direction", direction)
        lists[2 + number] = (action, direction, *lists[2 + number][2:])


def packet(source, destination, protocol, segment):
    if source.version == 4:
        header = struct.pack(">BxH4xBB2x", 0x45, 20 + len(segment), 64, protocol)
    else:
        header = struct.pack(">B3xHBB", 0x60, len(segment), protocol, 64)
    ethernet = bytes(12) + (b"\x08\x00" if source.version == 4 else b"\x86\xdd")
    return ethernet + header + source.packed + destination.packed + segment


def udp(ports, payload):
    return 17, struct.pack(">HHH2x", *ports, 8 + len(payload)) + payload


def tcp(ports, payload):
    return 6, struct.pack(">HHIIBBH4x", *ports, 1, 1, 0x50, 0x18, 1000) + payload


def counted(size, body):
    return len(body).to_bytes(size, "big") + body


def frame_for(key, port, rng):
    if not isinstance(key, tuple):
        return packet(*rng.sample([key, CLIENTS[key.version]], 2), *udp((port, 9), b"probe"))
    host, path = rng.choice([key[0], key[0].upper()]), key[1]
    name = host.encode()
    if path:
        target = rng.choice([path, path.replace("a", "%61"), f"/x/..{path}",
                             f"http://{host}{path}"])
        segment = tcp((port, 80), f"GET {target} HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
    elif rng.random() < 0.5:
        labels = b"".join(counted(1, label) for label in name.split(b"."))
        segment = udp((port, 53), struct.pack(">HHH6x", 1, 0x100, 1) + labels + b"\0\0\1\0\1")
    else:
        extension = b"\0\0" + counted(2, counted(2, b"\0" + counted(2, name)))
        hello = b"\3\3" + bytes(32) + b"\0\0\2\x13\1\1\0" + counted(2, extension)
        segment = tcp((port, 443), b"\x16\3\1" + counted(2, b"\1" + counted(3, hello)))
    return packet(CLIENTS[4], ip_address(host) if host[0].isdigit() else SERVER, *segment)


def kernel_verdicts(gate, frames):
    capture = gate.host.lab.directory() / "keys.pcap"
    capture.write_bytes(struct.pack("<IHH8xII", 0xa1b2c3d4, 2, 4, 65535, 1) + b"".join(
        struct.pack("<8xII", len(frame), len(frame)) + frame for frame in frames))
    verdicts = ["pass"] * len(frames)
    for line in gate("replay", capture).stdout.splitlines():
        number, verdict = line.split("\t")[:2]
        verdicts[int(number) - 1] = max(verdicts[int(number) - 1], verdict, key=HARSHNESS.index)
    return verdicts


def text_of(key):
    if not isinstance(key, tuple):
        return str(key)
    return f"https://{key[0]}:8443{key[1]}" if key[1] else key[0]


@pytest.mark.parametrize("seed", range(3))
def test_kernel_check_and_naive_matcher_agree(gate, seed):
    rng = random.Random(seed)
    lists, rules = load_random_rules(gate, rng)
    keys = [key for _ in range(KEYS)
            for key in (random_address(rng), (random_host(rng), None), random_url(rng))]
    texts = [text_of(key) for key in keys]
    frames = [frame_for(key, 10000 + i, rng) for i, key in enumerate(keys)]
    expected = [naive_verdict(lists, key) for key in keys]

    assert all(expected.count(verdict) >= 10 for verdict in HARSHNESS)
    for _ in range(2):
        assert list(zip(texts, gate.verdicts(*texts))) == list(zip(texts, expected))
        assert list(zip(texts, kernel_verdicts(gate, frames))) == list(zip(texts, expected))
        change_options(gate, rng, lists, rules, ["both"])
        expected = [naive_verdict(lists, key) for key in keys]
    gate("verify")


@pytest.mark.parametrize("seed", range(3))
def test_a_range_gets_the_mildest_verdict_of_its_addresses(gate, seed):
    rng = random.Random(seed)
    lists, rules = load_random_rules(gate, rng)
    gate.push("wide", map(str, BLOCKS), "--action", "flag")
    lists.append(("flag", "both", [("range", block[0], block[-1]) for block in BLOCKS], []))
    firsts = [random_address(rng) for _ in range(KEYS)]
    ranges = [[first + i for i in range(rng.choice([2, 3, 5, 20, 50]))] for first in firsts]
    texts = [f"{each[0]}-{each[-1]}" for each in ranges]
    seen = set()
    for _ in range(3):
        verdicts = {address: naive_verdict(lists, address) for block in BLOCKS for address in block}
        expected = [min(map(verdicts.get, each), key=HARSHNESS.index) for each in ranges]
        assert gate.verdicts(*map(str, verdicts)) == list(verdicts.values())
        assert list(zip(texts, gate.verdicts(*texts))) == list(zip(texts, expected))
        seen.update(expected)
        change_options(gate, rng, lists, rules, ["both", "from", "to"])
    assert seen == set(HARSHNESS)
