# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The longest wait for `check` or `ban` while the daemon works on links and routes."""

import contextlib
import http.client
import itertools
import socket
import threading
import time

from harness import Row, need_root
from lab import Lab, Pair

LINKS, ROUTES, LIMIT_MS = 50, 500_000, 20


def longest_wait_ms(gate, work):
    """A `ban` also waits for the disk, which `check` does not."""
    client = http.client.HTTPConnection("bloomgate")
    client.sock = gate.host.socket(socket.AF_UNIX)
    client.sock.connect(str(gate.socket_path))
    requests = itertools.cycle([("GET", "/v1/check?key=192.0.2.7", None),
                                ("POST", "/v1/ban?ttl=1h", "192.0.2.8")])
    waits, statuses, ended = {"GET": [], "POST": []}, set(), threading.Event()

    def ask():
        method, path, body = next(requests)
        started = time.monotonic()
        client.request(method, path, body)
        reply = client.getresponse()
        reply.read()
        statuses.add(reply.status)
        waits[method].append(1000 * (time.monotonic() - started))

    def probe():
        while not ended.wait(0.001):
            ask()

    ask()
    ask()
    prober = threading.Thread(target=probe)
    prober.start()
    try:
        work()
    finally:
        ended.set()
        prober.join()
    assert statuses == {200}
    return max(waits["GET"][1:]), max(waits["POST"][1:])


def works(pair, scratch):
    """In order, since each leaves what the next needs."""
    gate, host = pair.gate, pair.host

    def attach_and_detach(mode):
        gate("attach", "eth0", "--mode", mode)
        gate("detach", "eth0")

    def flap():
        for _ in range(10):
            host.ip("link set v0 down", "link set v0 up", "link del v1",
                    "link add v1 type veth peer name p1")
            time.sleep(0.1)

    def change_routes():
        host.ip("route add 203.0.113.0/24 via 198.18.0.77")
        time.sleep(3)

    yield "nothing happens", lambda: time.sleep(2)
    for mode in ("tc", "native", "generic"):
        yield f"a link is attached and detached in {mode} mode", lambda: attach_and_detach(mode)
    host.ip(*(f"link add v{n} type veth peer name p{n}" for n in range(LINKS)))
    yield f"{LINKS} links are attached", lambda: gate("attach", "v*", "--mode", "native")
    yield "the first names are pushed", lambda: gate.push("names", ["ads.example"])
    (scratch / "names").write_text("".join(f"host{n}.test\n" for n in range(1_000_000)))
    yield "a push changes the image's size", lambda: gate("push", "more", scratch / "names")
    yield "links flap", flap
    yield "`status` runs", lambda: [gate("status") for _ in range(10)]
    yield "`verify` runs", lambda: [gate("verify") for _ in range(3)]
    yield f"{LINKS} links are detached", lambda: gate("detach", "v*")
    gate.stop()
    host.ip(*(f"route add 10.{n >> 16}.{n >> 8 & 255}.{n & 255} via {Pair.GATEWAY}"
              for n in range(ROUTES)))
    gate.start("--metrics", "off")
    yield f"one of {ROUTES:,} routes changes", change_routes


def rows(bench):
    if not bench.wants("Worst `check` while", "Worst `ban` while"):
        return
    need_root()
    with contextlib.closing(Lab()) as lab:
        pair = Pair(lab)
        pair.gate.start("--metrics", "off")
        for what, work in works(pair, bench.scratch):
            for command, wait in zip(("check", "ban"), longest_wait_ms(pair.gate, work)):
                yield Row(f"Worst `{command}` while {what}", wait, "ms", limit=LIMIT_MS)
