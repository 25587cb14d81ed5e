# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""The least that shows each machine filtering names for real clients, through tc and XDP."""

import subprocess

import pytest

from site_lab import Site
from test_clients import check_kernel_protocols, check_quic


@pytest.mark.parametrize("mode", ["tc", "native"])
def test_listed_names_are_refused_and_clean_ones_served(lab, mode):
    site = Site(lab, "lan", mode).start()
    assert [link["mode"] for link in site.gate.json("status")["interfaces"]] == [mode]
    # On Debian's 6.12.117, what XDP sends back on a veth waits until the peer gets another packet.
    site.client.spawn("ping", "-i0.2", "-w900", "198.18.0.1", stdout=subprocess.DEVNULL)
    check_kernel_protocols(site, 1)
    check_quic(site, 1)
