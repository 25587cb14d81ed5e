# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The queue of changes, beside 2M names."""

import subprocess
import time
from contextlib import closing

import feed_samples as samples
from feed_server import serve_in, tagged
from harness import BUILD, Row, need_root, timed
from lab import Lab, Pair, wait_for

FEEDS = 100
TOGETHER = f"{FEEDS} feeds change together"
ROLLBACK = "A rollback falls due meanwhile, and is late by"
EDIT = "Change a list's action"


def run(gate, *arguments):
    return timed(BUILD / "bloomgate", *arguments, env=gate.environment)


def change_feeds(server, serial):
    return [server.serve(f"/{number}", tagged(f"feed{number}-{serial}.example"))
            for number in range(FEEDS)]


def one_build(gate, path):
    times = []
    for serial in range(3):
        path.write_text(f"small{serial}.example\n")
        times.append(run(gate, "push", "small", path))
    return sorted(times)[1]


def feeds_together(gate, server, serial):
    change_feeds(server, serial)
    start = time.perf_counter()
    gate("refresh")
    return time.perf_counter() - start


def rollback_lateness(net, server, serial, due_after):
    net.gate.push("trial", ["192.0.2.7"], "--confirm", f"{1000 + round(1000 * due_after)}ms")
    due = time.perf_counter() + 1 + due_after
    change_feeds(server, serial)
    time.sleep(1)
    with subprocess.Popen(net.gate.argv("refresh"), env=net.gate.environment,
                          stdout=subprocess.DEVNULL):
        time.sleep(max(0, due - time.perf_counter()))
        wait_for(lambda: net.receives_from("192.0.2.7"), "the rollback")
        return time.perf_counter() - due


def rows(bench):
    need_root()
    if not bench.wants(TOGETHER, ROLLBACK, EDIT):
        return
    with closing(Lab()) as lab:
        net, path = Pair(lab), bench.scratch / "feed"
        server = serve_in(net.host)
        net.gate.configure("".join(f"[list feed{number}]\nsource = {url}\n"
                                   for number, url in enumerate(change_feeds(server, 0))))
        gate = net.gate.start()
        path.write_text("".join(samples.plain(samples.names(1_000_000, seed)) for seed in (0, 1)))
        run(gate, "push", "large", path)
        build = one_build(gate, path)
        yield Row("One build", 1000 * build, "ms")
        together = sorted(feeds_together(gate, server, serial) for serial in (1, 2, 3))[1]
        yield Row(f"{TOGETHER} ({1000 * together:.0f} ms)", together / build, "builds", limit=3)
        late = max(rollback_lateness(net, server, 4 + step, together * step / 6)
                   for step in range(1, 7))
        yield Row(f"{ROLLBACK} ({1000 * late:.0f} ms at worst)", late / build, "builds", limit=1)
        edits = [timed("curl", "-sf", "--unix-socket", gate.socket_path, "-d",
                       f'{{"action": "{action}"}}', "http://bloomgate/v1/lists/large")
                 for action in ("flag", "drop", "flag")]
        yield Row(EDIT, 1000 * sorted(edits)[1], "ms")
