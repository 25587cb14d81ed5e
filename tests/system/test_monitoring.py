# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The shipped alert rules and dashboard, against promtool and a real Prometheus."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lab import ROOT, wait_for

pytestmark = pytest.mark.skipif(not shutil.which("promtool"), reason="needs prometheus")

ALERTS = ROOT / "packaging/monitoring/alerts.yml"
DASHBOARD = ROOT / "packaging/monitoring/dashboard.json"
CASES = Path(__file__).with_name("alert_cases.yml")


def test_each_alert_fires_when_it_should():
    subprocess.run(["promtool", "test", "rules", CASES], check=True)
    assert (re.findall(r"- alert: (\w+)", ALERTS.read_text())
            == re.findall(r"alertname: (\w+)", CASES.read_text()))


def test_every_query_finds_data_in_a_real_prometheus(pair):
    gate, directory = pair.gate, pair.lab.directory()
    (directory / "prometheus.yml").write_text(
        "scrape_configs: [{job_name: bloomgate, scrape_interval: 200ms,"
        " static_configs: [{targets: ['127.0.0.1:9827']}]}]\n")
    pair.host.spawn("prometheus", f"--config.file={directory}/prometheus.yml",
                    f"--storage.tsdb.path={directory}/data", "--web.listen-address=127.0.0.1:9090")
    (gate.directory / "feed.txt").write_text("192.0.2.7\nbad.example\n")
    key = gate("fleet", "keygen", directory / "key").stdout.split()[-1]
    gate.configure("[list feed]\nsource = feed.txt\nevery = 1h\n"
                   f"[fleet]\nname = edge\nserver = 127.0.0.1\ninsecure = yes\ntrust = {key}\n")
    gate.start()

    def finds_data(expression):
        assert pair.receives_from("192.0.2.8")
        expression = expression.replace("$instance", ".+").replace("$__rate_interval", "1m")
        reply = pair.host.run("curl", "-s", "--data-urlencode", f"query={expression}",
                              "http://127.0.0.1:9090/api/v1/query", check=False,
                              env=gate.environment).stdout
        return reply.startswith('{"status":"success"') and json.loads(reply)["data"]["result"]

    panels = json.loads(DASHBOARD.read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    metrics = set(re.findall(r"bloomgate_\w+", ALERTS.read_text() + DASHBOARD.read_text()))
    assert len(queries) >= len(panels) > 0
    for expression in queries + sorted(metrics):
        wait_for(lambda: finds_data(expression), expression)
