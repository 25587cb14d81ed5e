# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""What the README and the docs say can be done, can."""

import os
import re
import signal
import subprocess

import pytest

from lab import BUILD, ROOT
from transcripts import check_transcript, code_blocks

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", ["cli.md", "api.md"])
def test_examples_print_what_they_show(net, page):
    gate = net.gate
    environment = {**gate.environment, "PATH": f"{BUILD}:{os.environ['PATH']}"}
    check_transcript("".join(code_blocks(page, "console")), gate.directory, environment)


def test_the_example_configuration_is_valid(gate):
    gate.configure(code_blocks("configuration.md", "ini")[0])
    assert "valid" in gate.host.run(BUILD / "bloomgated", "--check-config",
                                    env=gate.environment).stdout


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, path)


def test_every_promise_names_a_test_that_exists():
    sources = "".join(path.read_text() for path in (ROOT / "tests").glob("*/test_*.[cp]*")
                      if path.suffix != ".pyc")
    rows = re.findall(r"^\|.*\| (`.*) \|$", (ROOT / "docs/testing.md").read_text(), re.MULTILINE)
    names = [name for row in rows for name in re.findall(r"`(\w+)`", row)]
    assert names and [name for name in names if f" {name}(" not in sources] == []


def test_the_demonstration(lab):
    shown = subprocess.run([ROOT / "scripts/demo.sh"], env={**os.environ, "BUILD": str(BUILD)},
                           capture_output=True, text=True, timeout=240)
    assert shown.returncode == 0, shown.stdout + shown.stderr
    assert shown.stdout.count(" blocked\n") == 4 and "fill_ratio{" in shown.stdout


def test_running_it_for_real(pair):
    settings = {"BUILD": str(BUILD), "IFACE": "eth0", "LIST": str(ROOT / "scripts/sample-list.txt")}
    shown = pair.host.run(ROOT / "scripts/start.sh", env={**pair.gate.environment, **settings},
                          check=False)
    daemon = int(re.search(r"as process (\d+)", shown.stdout)[1])
    pair.lab.cleanup.callback(os.kill, daemon, signal.SIGKILL)
    assert shown.returncode == 0, shown.stderr
    assert not pair.receives_from("192.0.2.66") and pair.receives_from("192.0.2.80")
