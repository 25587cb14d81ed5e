# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Programs that were built with WITH_FLEET=0."""

import sqlite3
import subprocess

from lab import BUILD

REFUSAL = "built without fleets"


def test_the_daemon_needs_no_library_of_fleets():
    needed = subprocess.check_output(["readelf", "-d", BUILD / "bloomgated"], text=True)
    assert "libbpf" in needed
    assert [name for name in ("nats", "hogweed", "zstd") if f"lib{name}" in needed] == []


def test_every_way_into_a_fleet_is_refused(gate):
    gate.push("abuse", ["192.0.2.7"])
    key = gate.directory / "key"
    for command in ("push abuse - --fleet", "remove abuse --fleet", "rollback --fleet",
                    "ban 192.0.2.8 --fleet", "unban 192.0.2.8 --fleet", "allow 192.0.2.7 --fleet",
                    "unallow 192.0.2.7 --fleet", "fleet", "fleet repair", "fleet leave",
                    f"fleet keygen {key}"):
        assert REFUSAL in gate(*command.split(), input="192.0.2.8\n", status=2).stderr, command
    assert gate.verdicts("192.0.2.7", "192.0.2.8") == ["drop", "pass"] and not key.exists()

    gate.configure("[fleet]\nname = edge\n")
    said = gate.host.run(BUILD / "bloomgated", "--check-config", env=gate.environment, check=False)
    assert said.returncode == 2 and "[fleet]" in said.stderr and REFUSAL in said.stderr


def test_status_names_what_a_fleet_left(gate):
    assert REFUSAL not in gate("status").stdout
    gate.stop()
    catalog = sqlite3.connect(gate.directory / "catalog.db")
    with catalog:
        catalog.execute("INSERT INTO records VALUES ('fleet', 'lists', '{}')")
    catalog.close()
    assert REFUSAL in gate.start()("status", status=None).stdout
