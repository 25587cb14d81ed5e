# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
"""Real traffic in every attach mode. These also run on the other kernels."""

import pytest

MODES = ["auto", "native", "generic", "tc"]


@pytest.mark.parametrize("mode", MODES)
def test_listed_traffic_is_dropped_both_ways(pair, mode):
    gate = pair.gate.start("-i", "eth0", "--mode", mode)
    gate.push("abuse", ["192.0.2.7", "198.51.100.0/25", "2001:db8::7"])
    for listed, clean in (("192.0.2.7", "192.0.2.8"), ("198.51.100.127", "198.51.100.128"),
                          ("2001:db8::7", "2001:db8::8")):
        assert pair.receives_from(clean) and pair.reaches(clean)
        assert not pair.receives_from(listed) and not pair.reaches(listed)
    link, = gate.json("status")["interfaces"]
    assert link["mode"] == mode.replace("auto", "tc") and link["attached"]
    assert link["ingress"]["drop"]["packets"] == link["egress"]["drop"]["packets"] == 3
    gate("detach", "eth0")
    assert pair.receives_from("192.0.2.7") and pair.reaches("192.0.2.7")
