# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What the feed reader may take of the machine's memory."""

import gzip
import io
import json
import lzma
import random
import zipfile
from pathlib import Path

import pytest

from feed_server import serve_in, stall
from lab import BUILD, wait_for
from test_feeds import zipped

LONG_URL = "http://bad.example/" + "a" * 2000


@pytest.fixture
def push(gate):
    """Pushes bytes where the root cgroup's file, which is a mock, gives the reader 16 MiB."""
    def run(data, file="memory.max"):
        path = gate.directory / "feed"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        result = gate.host.run(
            "unshare", "-m", "sh", "-c",
            "mount -t tmpfs none /sys/fs/cgroup && mkdir /sys/fs/cgroup/memory && "
            f'echo {32 << 20} >/sys/fs/cgroup/{file} && exec "$@"', "-",
            BUILD / "bloomgate", "push", "feed", path, "--json", "--force", env=gate.environment,
            check=False)
        return json.loads(result.stdout)
    return run


def long_urls(count):
    return "".join(f"{LONG_URL}{n}\n" for n in range(count))


def with_large_dictionary(data):
    return lzma.compress(data, filters=[
        {"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": 64 << 20}])


def with_large_window(data):
    """A zstd frame of raw blocks, with a window of 128 MiB."""
    blocks = [data[at:at + 65536] for at in range(0, len(data), 65536)] + [b""]
    return b"\x28\xb5\x2f\xfd\x00\x88" + b"".join(
        (len(block) << 3 | (not block)).to_bytes(3, "little") + block for block in blocks)


def test_a_window_counts_only_as_far_as_it_is_filled(push):
    for pack in (with_large_dictionary, with_large_window):
        assert push(pack(b"192.0.2.1\n192.0.2.2\n")).get("rules") == 2
        assert push(pack(long_urls(2000).encode())).get("rules") == 2000


def test_repeats_take_no_memory(push):
    for line, count in ((LONG_URL, 20000), ("bad.example", 1000000), ("192.0.2.1", 4000000),
                        ("192.0.2.0/25", 1000000), ("2001:db8::1", 1000000),
                        ("2001:db8::/64", 500000), ("@@||good.example^", 1000000)):
        result = push(gzip.compress(f"{line}\n".encode() * 1000) * (count // 1000))
        assert result.get("repeats") == count - 1, result
    for text in (json.dumps([{"url": LONG_URL}] * 20000), "id,url\n" + f"1,{LONG_URL}\n" * 20000):
        assert push(text).get("repeats") == 19999


def test_dropping_repeats_early_loses_no_rule(gate, push):
    forms = ["n{0}.example", "u.example/{0}", "198.51.{1}.{2}", "203.{1}.{2}.0/25",
             "2001:db8::{0}", "2001:db8:{0}::/64", "@@||e{0}.example^"]
    rules = [form.format(n, n // 250, n % 250) for n in range(2000) for form in forms]
    digest = push("\n".join(rules))["digest"]
    # Each rule is repeated near its first place only, so no later copy can make up for a loss.
    lines = [rule for start in range(0, len(rules), 500) for rule in
             random.Random(start).sample(rules[start:start + 500] * 60, 30000)]
    assert push("\n".join(lines))["digest"] == digest


def test_a_feed_over_the_limit_is_refused_with_the_cause(gate, push):
    text = long_urls(12000).encode()
    stored, crowded = io.BytesIO(), io.BytesIO()
    with zipfile.ZipFile(stored, "w") as archive:
        archive.writestr("feed", text)
    with zipfile.ZipFile(crowded, "w") as archive:
        for n in range(60000):
            archive.writestr(f".{n}", "")
    repeats = f"{LONG_URL}\n".encode() * 12000
    for number, data in enumerate((
            text, gzip.compress(text, 1), lzma.compress(text, preset=0), zipped(feed=text),
            gzip.compress(stored.getvalue(), 1), crowded.getvalue(),
            with_large_dictionary(repeats), with_large_window(repeats))):
        assert "limit of 16 MiB, which is half of its cgroup's" in push(data)["error"], number
    if ":memory:" in Path("/proc/self/cgroup").read_text():
        assert "limit of 16 MiB" in push(text, "memory/memory.limit_in_bytes")["error"]
    assert gate.version() == 0
    assert push(long_urls(4000))["rules"] == 4000


def test_the_reader_never_gets_more_than_half_of_the_machine(gate):
    server = serve_in(gate.host)
    push = gate.host.spawn(*gate.argv("push", "feed", server.serve("/f", stall)),
                           env=gate.environment)
    wait_for(lambda: server.requests, "the request")
    reader = Path(f"/proc/{push.pid}/task/{push.pid}/children").read_text().strip()
    limits = Path(f"/proc/{reader}/limits").read_text().split("Max data size")[1].split()[:2]
    machine = int(Path("/proc/meminfo").read_text().split()[1]) << 10
    assert all(int(limit) < machine / 2 + (4 << 20) for limit in limits)
