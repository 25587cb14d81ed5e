# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Addresses: loading, memory and commands."""

import itertools
import re
import subprocess
import time
import urllib.request
from contextlib import closing, suppress
from pathlib import Path

from address_lists import AddressList
from harness import BUILD, Row, best_seconds, need, need_root, or_skipped, timed
from lab import Lab, Pair

MIB = 1 << 20
MILLION = AddressList("singles", 4, 1_000_000)
NO_MATCH = 1


def attached_gate(lab):
    return Pair(lab).gate.start()


def run(gate, *arguments, **options):
    """Seconds for one command. The socket is a path, so the CLI needs no namespace."""
    return timed(BUILD / "bloomgate", *arguments, env=gate.environment, **options)


def run_on(gate, path, *arguments, **options):
    with open(path) as keys:
        return run(gate, *arguments, "-", stdin=keys, **options)


def field(text, name):
    return int(re.search(rf"^{name}:\s*(\d+)", text, re.MULTILINE)[1])


def kernel_bytes(gate):
    """All maps that the daemon has open."""
    # The image before is closed just after a push has been answered.
    run(gate, "status")
    infos = [path.read_text() for path in Path(f"/proc/{gate.process.pid}/fdinfo").iterdir()]
    return sum({field(info, "map_id"): field(info, "memlock")
                for info in infos if "map_id:" in info}.values())


def note_peaks(pid, peaks):
    with suppress(OSError, TypeError):
        peaks[pid] = 1024 * field(Path(f"/proc/{pid}/status").read_text(), "VmHWM")
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                note_peaks(int(child), peaks)


def peak_bytes_of_push(gate, path):
    """The peaks of the daemon, the CLI and their children, as if they all came at once."""
    peaks = {}
    with subprocess.Popen([BUILD / "bloomgate", "push", "list", path], env=gate.environment,
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as cli:
        while cli.poll() is None:
            note_peaks(cli.pid, peaks)
            note_peaks(gate.process.pid, peaks)
            time.sleep(0.002)
    assert cli.returncode == 0
    note_peaks(gate.process.pid, peaks)
    return sum(peaks.values())


def load_into_ipset(rules, scratch):
    """Seconds and bytes."""
    need("ipset")
    script = scratch / "ipset"
    script.write_text(rules.ipset_script(rules.sets(scratch)))
    with closing(Lab()) as lab:
        host = lab.host()
        seconds = timed(*host.argv("ipset", "restore", "-f", script))
        return seconds, field(host.run("ipset", "list", "-t").stdout, "Size in memory")


def first_push_seconds(path):
    with closing(Lab()) as lab:
        return run(attached_gate(lab), "push", "list", path)


def push_rows(name, rules, scratch, with_ipset=True, target=None, rss=None, memory=None):
    path = rules.file(scratch)
    times, sizes = {}, {}
    if with_ipset:
        loaded = or_skipped(load_into_ipset, rules, scratch)
        times["ipset restore"], sizes["ipset"] = (
            (loaded[0] * 1000, loaded[1] / MIB) if isinstance(loaded, tuple) else (loaded, loaded))
    seconds = min(first_push_seconds(path) for _ in range(3 if with_ipset else 1))
    yield Row(f"Push {name}, from file to enforced", seconds * 1000, "ms", times, target)
    with closing(Lab()) as lab:
        gate = attached_gate(lab)
        yield Row(f"Push {name}, peak RSS", peak_bytes_of_push(gate, path) / MIB, "MiB", limit=rss)
        yield Row(f"Push {name}, kernel memory", kernel_bytes(gate) / MIB, "MiB", sizes,
                  limit=memory)


def grepcidr_ms(rules, keys):
    need("grepcidr")
    return 1000 * min(timed("grepcidr", "-f", rules, keys, expect=(0, NO_MATCH)) for _ in range(3))


def check_rows(scratch):
    with closing(Lab()) as lab:
        gate = attached_gate(lab)
        run(gate, "push", "list", MILLION.file(scratch))
        for traffic in ("clean", "listed"):
            keys = MILLION.file(scratch, traffic, 1_000_000)
            status = (NO_MATCH if traffic == "clean" else 0,)
            ours = min(run_on(gate, keys, "check", expect=status) for _ in range(3))
            yield Row(f"`check -`, 1M {traffic} addresses against 1M", ours * 1000, "ms",
                      {"grepcidr": or_skipped(grepcidr_ms, MILLION.file(scratch), keys)}, 2)


def quick_rows(gate, beside):
    """What an operator or a script waits for many times a day. Each is the median of several."""
    hosts = itertools.count(1)

    def median_ms(measure):
        return 1000 * sorted(measure() for _ in range(9))[4]

    def scrape():
        with gate.host.inside():
            return best_seconds(lambda: opener.open("http://127.0.0.1:9827/metrics").read(), 1)

    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for work, measure in (
            ("One `ban`", lambda: run(gate, "ban", f"192.0.2.{next(hosts)}", "--ttl", "1h")),
            ("One `allow`", lambda: run(gate, "allow", f"192.0.2.{next(hosts)}")),
            ("`status`", lambda: run(gate, "status")),
            ("One `check`", lambda: run(gate, "check", "192.0.2.1")),
            ("`why`", lambda: run(gate, "why", "192.0.2.1")),
            ("A scrape", scrape)):
        yield Row(f"{work}, beside {beside}", median_ms(measure), "ms", limit=10)


def everyday_rows(scratch):
    large = AddressList("mixed", 4, 5_000_000)
    with closing(Lab()) as lab:
        gate = attached_gate(lab)
        run(gate, "push", "large", large.file(scratch))
        yield from quick_rows(gate, "5M rules")
        for work, count, limit in (("100,000", 100_000, 1000), ("1M", 1_000_000, None)):
            bans = AddressList("singles", 4, count).file(scratch)
            yield Row(f"`ban -` of {work}, beside 5M rules", 1000 * run_on(gate, bans, "ban"), "ms",
                      limit=limit)
        yield from quick_rows(gate, "5M rules and 1M bans")
        for arguments in (("push", "small", AddressList("country", 4, 29_000).file(scratch)),
                          ("diff",), ("rollback",), ("lists",), ("versions",), ("show", "large"),
                          ("bans",), ("verify",)):
            yield Row(f"`{arguments[0]}`, beside 5M rules and 1M bans",
                      1000 * run(gate, *arguments), "ms")
        gate.stop()
        yield Row("Restart, with 5M rules and 1M bans", 1000 * best_seconds(gate.start, 1), "ms")
        yield Row("`unban --all`, of 1M", 1000 * run(gate, "unban", "--all"), "ms")


def rows(bench):
    need_root()
    for name, rules, options in (
            ("1M addresses", MILLION, {"target": 10, "rss": 100, "memory": 14}),
            ("1M IPv6 addresses", AddressList("singles", 6, 1_000_000), {}),
            ("29k country prefixes", AddressList("country", 4, 29_000), {}),
            ("10M addresses", AddressList("singles", 4, 10_000_000), {"with_ipset": False})):
        if bench.wants(f"Push {name}"):
            yield from push_rows(name, rules, bench.scratch, **options)
    if bench.wants("`check -`"):
        yield from check_rows(bench.scratch)
    if bench.wants("beside 5M rules and 1M bans"):
        yield from everyday_rows(bench.scratch)
