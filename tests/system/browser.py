# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Chromium's post-quantum hellos, in shuffled order. Too slow for `make test`: see test-browser."""

import re
import shutil
from collections import Counter

import pytest

from site_lab import SERVERS, Site

CONNECTIONS = 100
KEY_PIN = ("openssl pkey -in \"$0\" -pubout -outform der | openssl dgst -sha256 -binary | "
           "openssl base64")


def load_from_new_hosts(site, scheme, *options):
    """How often each domain gave each result. Each script has a connection of its own."""
    (site.directory / "a.js").write_text("// served\n")
    page = site.directory / "page.html"
    page.write_text("".join(
        f'<script async src="{scheme}://n{n}.{domain}.test/a.js" '
        f'onload="this.id=`{domain} served`" onerror="this.id=`{domain} failed`"></script>\n'
        for n in range(CONNECTIONS) for domain in ("listed", "unlisted")))
    pin = site.server.run("sh", "-c", KEY_PIN, site.key).stdout.strip()
    # Namespaces need root, and as root Chromium starts only without its sandbox.
    result = site.client.run(
        "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run",
        "--disable-background-networking", "--disable-component-update", "--disable-sync",
        "--no-proxy-server", f"--user-data-dir={site.lab.directory()}",
        f"--host-resolver-rules=MAP *.test {SERVERS[0]}, MAP * ~NOTFOUND",
        f"--ignore-certificate-errors-spki-list={pin}", *options, "--dump-dom", page.as_uri())
    return Counter(re.findall(r' id="([a-z ]+)"', result.stdout))


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize("place, mode", [("host", "tc"), ("lan", "native")])
def test_chromium(lab, place, mode):
    site = Site(lab, place, mode).start()
    wanted = {"listed failed": CONNECTIONS, "unlisted served": CONNECTIONS}
    assert load_from_new_hosts(site, "http") == wanted
    assert load_from_new_hosts(site, "https", "--disable-quic") == wanted
    assert load_from_new_hosts(site, "https", "--origin-to-force-quic-on=*") == wanted
    assert site.gate.json("status")["quic"]["hellos"]["named"] >= 2 * CONNECTIONS
    assert ".listed.test" not in site.web_log.read_text()
